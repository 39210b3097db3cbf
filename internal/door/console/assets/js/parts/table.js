// Tables. Of a column's classes, "fill" takes the room that is left and "number" aligns right.
// On a narrow screen each row becomes a block, so no column is lost.

import { component, h } from '../dom.js';
import { number } from '../format.js';
import { narrow } from '../place.js';
import { useLayoutEffect, useRef } from '../preact/hooks.js';

/** A row that moves is taken out of the page for a moment, which drops the focus. If it has gone, no other row gets that. */
const keepingFocus = component((/** @type {{content: Child}} */ { content }) => {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  const focused = element.current?.contains(document.activeElement) && document.activeElement;
  useLayoutEffect(() => {
    if (focused instanceof HTMLElement && document.activeElement === document.body) (focused.isConnected ? focused : element.current)?.focus({ preventScroll: true });
  });
  return h('div.scroll', { ref: element, tabindex: -1 }, content);
});

/** A click anywhere on a row is a click on what is marked data-opens in it. @param {MouseEvent} event */
function forward({ target, currentTarget }) {
  if (!(target instanceof Element && currentTarget instanceof Element) || target.closest('a, button, input') || !getSelection()?.isCollapsed) return;
  /** @type {HTMLElement | null} */ (currentTarget.querySelector('[data-opens]'))?.click();
}

/**
 * KeyOf names what a row is about, so that its element and its focus follow that. Sorted is the sort of the column that the rows are in order of.
 * @template Row
 * @param {Row[]} rows @param {(row: Row) => string | number} keyOf @param {Column<Row>[]} columns @param {string} [sorted]
 */
export function table(rows, keyOf, columns, sorted) {
  const direction = sorted === 'name' || sorted === 'id' ? 'ascending' : 'descending';
  return keepingFocus({ content: h('table',
    h('thead', h('tr', columns.map(({ title, class: classes, sort }) =>
      h('th', { class: classes, scope: 'col', 'aria-sort': sort && sort === sorted ? direction : undefined },
        sort ? h('button.sort', { onclick: () => narrow({ by: sort }), title: `Sort by ${sort}` }, title) : title)))),
    h('tbody', rows.map((row) => h('tr', { key: keyOf(row), onclick: forward },
      columns.map(({ title, class: classes, cell }) => h('td', { class: classes, 'data-label': title }, cell(row))))))) });
}

/** @param {string} href @param {string} text */
export const rowLink = (href, text) => h('a', { href, title: text, 'data-opens': true }, text);

export const nothing = () => h('span.zero', '–');

/** amount lets a zero recede, and gives any other number its tone. @param {number} n @param {string} [tone] */
export const amount = (n, tone) => h('span', { class: n === 0 ? 'zero' : tone && `toned ${tone}` }, number(n));
