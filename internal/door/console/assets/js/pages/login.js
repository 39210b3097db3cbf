// Asks for a password or a token.

import { component, h } from '../dom.js';
import { field, form } from '../parts/form.js';
import { asProblem, mistake } from '../problem.js';
import { logIn, logOut } from '../session.js';
import { useLayoutEffect } from '../preact/hooks.js';

/** @param {Child} top @param {string} name @param {Child} [buttons] */
const loginForm = (top, name, buttons) => form({
  verb: 'Log in', buttons,
  fields: [
    top,
    field('User', 'user', { value: name, autocomplete: 'username', focus: !name }),
    field('Password or token', 'secret', { type: 'password', autocomplete: 'current-password', required: true, focus: Boolean(name), hint: 'A token needs no user.' }),
  ],
  submit: ({ user, secret }) => logIn(user, secret).catch((error) => {
    throw asProblem(error).code === 'unauthenticated' ? mistake('secret', 'The user, password or token is wrong, or no longer valid.') : error;
  }),
});

export const loginPage = component(() => {
  useLayoutEffect(() => {
    document.title = 'Log in · fanlog';
    document.querySelector('input')?.focus();
  }, []);
  return h('main', h('div.login',
    h('span.brand', h('img', { src: 'console/icon.svg', alt: '' }), 'fanlog'),
    h('div.card.inset', loginForm(h('h1', 'Log in'), ''))));
});

/** loginAgain is a dialog over the page, which stays as it is behind that. @param {User} user */
export const loginAgain = ({ name }) => ({
  key: 'login', kind: 'covers', title: 'Log in again',
  content: loginForm([
    h('h2', name ? 'Your login has ended' : 'The broker now needs a login'),
    h('p.muted', name && 'It has expired or been revoked, or the password has changed. ', 'Log in to go on where you were: what you have typed is kept.'),
  ], name.startsWith('jwt:') ? '' : name, h('button', { type: 'button', onclick: logOut }, 'Log out')),
});
