// What stands where there is nothing yet: why, and what changes that.

import { h } from '../dom.js';
import { icon } from './icon.js';

/** @param {string} symbol @param {string} title @param {Child} text @param {Child} [remedy] */
export const empty = (symbol, title, text, remedy) =>
  h('div.empty', { class: symbol === 'check' ? 'good' : 'accent' }, icon(symbol), h('h2', title), h('p', text), remedy);
