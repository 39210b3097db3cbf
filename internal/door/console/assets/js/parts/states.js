// A message's states, in the order in which it passes them.

import { h } from '../dom.js';
import { capital, number, sum } from '../format.js';
import { bar } from './card.js';

/** @type {Record<State, string>} */
export const meanings = {
  scheduled: 'Not yet due, or waiting for its next attempt',
  pending: 'Waiting for a consumer',
  active: 'With a consumer',
  delayed: 'With a consumer, past its lease',
  failed: 'Out of attempts',
  completed: 'Done',
};

export const states = /** @type {State[]} */ (Object.keys(meanings));
const unfinishedStates = states.filter((state) => state !== 'completed');

/** @param {Omit<Tenant, 'name'>} counts */
export const unfinished = (counts) => sum(unfinishedStates.map((state) => counts[state]));

/** @param {Omit<Tenant, 'name'>} counts @param {number} whole */
export const stateBar = (counts, whole) => bar(unfinishedStates.map((state) => [state, counts[state]]), whole);

/** stateTiles counts each state. With href they are links, of which one is current. @param {Counts} counts @param {(state: State) => string} [href] @param {string} [current] */
export const stateTiles = (counts, href, current) =>
  h('div.card.tiles', states.map((state) =>
    h(href ? 'a.tile.figure' : 'div.tile.figure',
      { class: state, title: meanings[state], href: href?.(state), 'aria-current': state === current ? 'true' : undefined },
      h('span.dot', capital(state)),
      h('strong', number(state === 'completed' ? counts.total_completed : counts[state])))));
