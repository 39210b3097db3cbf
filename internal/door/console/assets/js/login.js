// The login, which lasts as long as the tab.

import { Cell } from './cell.js';

const key = 'fanlog.authorization';

/** The broker has stopped accepting the login under which the page was drawn. */
export const loginEnded = new Cell(false);

export const authorization = () => sessionStorage.getItem(key);
export const forgetLogin = () => sessionStorage.removeItem(key);

/** @param {string} header */
export const keepLogin = (header) => sessionStorage.setItem(key, header);

/** A token passes as a password. @param {string} user @param {string} secret */
export const basic = (user, secret) => 'Basic ' + btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${secret}`)));
