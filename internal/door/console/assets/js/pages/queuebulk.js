// Retries and moves all the messages that a list has chosen, on every page of it.

import { count } from '../format.js';
import { ask } from '../parts/dialog.js';
import { alarm, toast } from '../parts/notices.js';
import { deadHeader, targetField } from '../parts/standing.js';
import { asProblem } from '../problem.js';

/** @typedef {{state?: State, where?: string, error_group?: string}} Choice */

/**
 * sweep acts on a choice, and resolves to how many that was. If it stops midway, it says how far it got.
 * @param {Client} api @param {string} queue @param {'retry' | 'move' | 'purge'} verb @param {object} options
 */
export async function sweep(api, queue, verb, options) {
  try {
    /** @type {{count: number}} */
    const answer = await api.post(['queues', queue, verb], { all: true, ...options });
    return answer.count;
  } catch (error) {
    const done = asProblem(error).count;
    if (done > 0) alarm(`The ${verb} stopped after ${count(done, 'message')}.`);
    throw error;
  }
}

/** @param {Choice} choice */
export const scope = ({ where, error_group: error }) => (where ? 'that the search finds' : error ? `whose error is “${error}”` : 'on all pages');

/** @param {Client} api @param {string} queue @param {Choice} choice */
export async function askRetry(api, queue, choice) {
  const options = { ...choice, state: undefined };
  const found = await sweep(api, queue, 'retry', { ...options, dry_run: true });
  if (found === 0) return toast('None of them has failed.');
  ask({
    title: `Retry ${count(found, 'failed message')}?`, verb: 'Retry',
    text: `Those of “${queue}” ${scope(choice)} go back to their old places, with their attempts reset.`,
  }, async () => toast(`Retried ${count(await sweep(api, queue, 'retry', options), 'message')}.`));
}

/** Dead letters that all came from one queue most likely go back there. @param {Client} api @param {string} queue @param {Choice} choice @param {Message[]} shown */
export function askMove(api, queue, choice, shown) {
  const origins = new Set(shown.map((message) => deadHeader(message, 'queue')));
  ask({
    title: `Move the ${choice.state ?? 'waiting and failed'} messages?`, verb: 'Move', fields: targetField(origins.size === 1 ? [...origins][0] : undefined),
    text: `Those of “${queue}” ${scope(choice)} start anew in the other queue, with new ids.`,
  }, async ({ to }) => toast(`Moved ${count(await sweep(api, queue, 'move', { ...choice, to }), 'message')} to “${to}”.`));
}
