// The pieces that a page is laid out with.

import { h } from '../dom.js';
import { capital } from '../format.js';
import { link } from '../place.js';

/** @param {{title: string, about?: Child, parent?: string, badge?: Child}} what @param {Child[]} actions */
export const heading = ({ title, about, parent, badge }, ...actions) =>
  h('header.heading',
    h('div',
      parent && h('a.parent', { href: link([parent]) }, `${capital(parent)} /`),
      h('div.row', h('h1', title), badge),
      about && h('p', about)),
    h('div.row', actions));

/** @param {Child} title @param {Child} aside @param {Child[]} content */
export const card = (title, aside, ...content) =>
  h('section.card', h('header', h('h2', title), typeof aside === 'string' ? h('span.muted', aside) : h('div.row', aside)), content);

/** @param {string} tone @param {string} text */
export const badge = (tone, text) => h('span.badge', { class: tone }, text);

/** facts lists [name, value] pairs, but for those without a value. @param {Child[][]} pairs */
export const facts = (pairs) =>
  h('dl.facts', pairs.filter(([, value]) => value !== undefined).map(([name, value]) => [h('dt', name), h('dd', value)]));

/** bar draws parts as shares of a whole. @param {[tone: string, amount: number][]} parts @param {number} whole */
export const bar = (parts, whole) =>
  h('div.bar', { 'aria-hidden': 'true' },
    parts.filter(([, amount]) => amount > 0).map(([tone, amount]) => h('span', { class: tone, style: { '--share': `${(100 * amount) / whole}%` } })));

/** @param {Child[][]} pairs */
export const tiles = (pairs) => h('div.card.tiles', pairs.map(([name, value]) => h('div.tile.figure', h('span', name), h('strong', value))));

/** An item's key is what it is about, so that the focus stays with that. @typedef {{key: string, label: Child, title: Child, text: Child}} Item */

/** items lists things with their labels in a column. @param {Item[]} list */
export const items = (list) =>
  h('ul.items', list.map(({ key, label, title, text }) => h('li', { key }, h('span.label', label), h('div', title, h('p', text)))));

/** choices are buttons of which one is pressed. @param {string} about @param {string[][]} all @param {string} chosen @param {(value: string) => void} choose */
export const choices = (about, all, chosen, choose) =>
  h('div.choices', { role: 'group', 'aria-label': about }, all.map(([value, text]) =>
    h('button', { 'aria-pressed': value === chosen, 'data-repeats': true, onclick: () => choose(value) }, text)));
