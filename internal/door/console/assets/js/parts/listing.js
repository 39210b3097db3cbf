// Long lists, a page at a time. The page is in the address, so that Back returns to it.

import { component, h } from '../dom.js';
import { number } from '../format.js';
import { useLive } from '../live.js';
import { narrow, place, remember } from '../place.js';
import { useLayoutEffect } from '../preact/hooks.js';
import { empty } from './empty.js';
import { field, form } from './form.js';
import { trouble } from './trouble.js';

/** Cursors only lead forward, so this has the one before each that the tab has followed. @type {Map<string, string | undefined>} */
const earlier = new Map();

export const pageNumber = () => Math.max(1, Math.floor(Number(place.value.query.page)) || 1);

function turnBack() {
  const [page, { cursor }] = [pageNumber(), place.value.query];
  const key = `${page} ${cursor}`;
  const known = page > 2 && (!cursor || earlier.has(key));
  remember(known ? { page: page - 1, cursor: earlier.get(key) } : { page: undefined, cursor: undefined });
}

/** @param {string | undefined} next */
function turnTo(next) {
  earlier.set(`${pageNumber() + 1} ${next}`, place.value.query.cursor);
  remember({ page: pageNumber() + 1, cursor: next });
}

/**
 * A list goes by the cursor of its next page, or by its total and its limit.
 * @typedef {{current: boolean, shown: number, next?: string, total?: number, limit?: number}} Paging
 */

export const pager = component((/** @type {Paging} */ { current, shown, next, total, limit = 0 }) => {
  const page = pageNumber();
  const more = total === undefined ? Boolean(next) : page * limit < total;
  // A page whose last row has gone would claim that the list is empty.
  const isPastEnd = current && shown === 0 && !more && page > 1;
  useLayoutEffect(() => {
    if (isPastEnd && total !== undefined) remember({ page: Math.ceil(total / limit) || undefined });
    else if (isPastEnd) turnBack();
  }, [isPastEnd, page]);
  /** @param {string} label @param {boolean} enabled @param {() => void} turn */
  const button = (label, enabled, turn) => h('button', { 'aria-disabled': !enabled, 'data-repeats': true, onclick: () => enabled && current && turn() }, label);
  return (page > 1 || more) && h('footer', `Page ${page}${total === undefined ? '' : ` of ${number(Math.ceil(total / limit))} · ${number(total)} in all`}`,
    h('div.row', button('Previous', page > 1, turnBack), button('Next', more, () => turnTo(next))));
});

/**
 * Window is that of a ranking's rates.
 * @template Row
 * @typedef {{rows: Row[], next?: string, total?: number, window?: string}} Found
 */

/**
 * useListing reads one page of a list. Load is given the API's parameters for it, of which it takes either cursor or skip.
 * @template Row
 * @param {(api: Client, paging: {cursor?: string, skip: number, limit: number}) => Promise<Found<Row>>} load
 * @param {(found: Found<Row>) => Child} draw
 * @param {() => Child} none
 */
export function useListing(load, draw, none, limit = 50) {
  const { query } = place.value;
  const { data, problem, current } = useLive((api) => load(api, { cursor: query.cursor, skip: (pageNumber() - 1) * limit, limit }), [query]);
  const emptiness = () => {
    if (pageNumber() > 1 || data?.next) return h('p.inset.muted', 'Nothing on this page.');
    return query.find ? empty('lookup', 'Nothing matches', `No name matches “${query.find}”.`) : none();
  };
  const list = h('section.card', data
    ? [data.rows.length ? draw(data) : emptiness(), pager({ current, shown: data.rows.length, next: data.next, total: data.total, limit })]
    : trouble(problem));
  return { list, problem };
}

/** finder narrows a list by the address's "find". @param {string} label @param {string} placeholder */
export const finder = (label, placeholder = 'Name starts with…') =>
  h('div.finder', form({ inline: true, eager: true, fields: field(label, 'find', { type: 'search', placeholder, value: place.value.query.find }), submit: narrow }));

/**
 * slice pages a list that the API gives whole.
 * @template Row @param {Row[]} rows @param {{skip: number, limit: number}} paging
 */
export const slice = (rows, { skip, limit }) => ({ rows: rows.slice(skip, skip + limit), total: rows.length });
