// What one queue has made of a message, and what can be done about that.

import { h } from '../dom.js';
import { capital } from '../format.js';
import { link } from '../place.js';
import { unless } from '../problem.js';
import { action, danger, primary } from './action.js';
import { badge } from './card.js';
import { ask } from './dialog.js';
import { field } from './form.js';
import { headersOf, time } from './message.js';
import { alarm, toast } from './notices.js';

/** @param {Standing} standing */
export const stateBadge = (standing) => badge(standing.state, standing.blocked ? 'blocked' : standing.state);

/** @param {Standing} standing */
export const errorView = (standing) =>
  standing.error && h('section', h('h3', 'Last error'), h('pre.notice', { class: standing.state === 'completed' ? 'plain' : 'danger' }, standing.error));

/** @param {Standing} standing */
export const timeline = ({ history }) =>
  history.length > 0 && h('section', h('h3', 'Timeline'), h('ol.timeline', history.map(({ state, at, note }) =>
    h('li', { class: state }, time(at), h('strong', capital(state)), h('span', note?.slice(0, 200))))));

/** @param {Message} message @param {'queue' | 'reason' | 'error'} part */
export const deadHeader = (message, part) => headersOf(message).find(([key]) => key === `fanlog-dead-${part}`)?.[1];

/**
 * remedies are the buttons for a message in a queue. Each acts only if it is still in the state that the user has seen, and then calls done.
 * @param {string} queue @param {Message} message @param {State} state @param {() => void} [done]
 */
export function remedies(queue, message, state, done) {
  const { id, topic } = message;
  /** @param {Client} api @param {string} verb @param {object} options @param {Child} outcome */
  async function act(api, verb, options, outcome) {
    /** @type {{count: number}} */
    const { count } = await api.post(['queues', queue, verb], { ids: [id], ...options });
    if (count > 0) toast(outcome);
    else alarm(await whereabouts(api, queue, id), ' Nothing was changed.');
    done?.();
  }
  const named = `“${topic}” (${id})`;
  return state !== 'completed' && [
    state === 'failed' && action('Retry', (api) => act(api, 'retry', {}, ['The message is pending again. ', h('a', { href: link(['lookup'], { id }) }, 'Follow it')]), primary),
    action('Move…', (api) => ask({
      title: 'Move this message?', text: `${named} leaves “${queue}”, and starts anew in the other queue.`, verb: 'Move', fields: targetField(deadHeader(message, 'queue')),
    }, ({ to }) => act(api, 'move', { to, state }, `The message is in “${to}”.`))),
    action('Purge…', (api) => ask({
      title: 'Purge this message?', text: `${named} leaves “${queue}” unprocessed. This cannot be undone.`, verb: 'Purge', tone: 'danger',
    }, () => act(api, 'purge', { state }, 'The message is purged.')), danger),
  ];
}

/** @param {string} [value] */
export const targetField = (value) => field('To the queue', 'to', { required: true, value, also: ['queue'] });

/** whereabouts tells what has become of a message that was not where it had been. @param {Client} api @param {string} queue @param {string | undefined} id */
async function whereabouts(api, queue, id) {
  const state = (await api.why({ id, queue, value_bytes: 1 }).catch(unless('not_found', 'forbidden')))?.queues[0]?.held?.state;
  if (state === 'completed') return 'Already completed.';
  return state ? `It is ${state} by now.` : 'It has already left the queue.';
}
