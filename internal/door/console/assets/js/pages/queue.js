// One queue: its counts, its messages, its history, its consumers and its settings.

import { component, h } from '../dom.js';
import { capital, count, number, seconds, size, span } from '../format.js';
import { useLive } from '../live.js';
import { action, danger } from '../parts/action.js';
import { badge, card, facts, heading } from '../parts/card.js';
import { command } from '../parts/command.js';
import { historyCharts } from '../parts/history.js';
import { time } from '../parts/message.js';
import { toast } from '../parts/notices.js';
import { endpointBadge, lastAnswers } from '../parts/push.js';
import { searchOf } from '../parts/search.js';
import { askEdit, settingFacts } from '../parts/settings.js';
import { states, stateTiles } from '../parts/states.js';
import { absent } from '../parts/trouble.js';
import { link, remember } from '../place.js';
import { useMay } from '../rights.js';
import { useLayoutEffect } from '../preact/hooks.js';
import { deadLetterLink, deadLetterTarget } from './deadletters.js';
import { askDelete } from './queuediscard.js';
import { queueMessages } from './queuemessages.js';
import { queueTenants } from './queuetenants.js';

/** @type {State[]} */
const mostTelling = ['failed', 'delayed', 'pending', 'scheduled', 'active', 'completed'];

export const queuePage = component((/** @type {Page} */ page) => {
  const { name, query } = page;
  const { data: queue, problem } = useLive((api) => api.queue(name), []);
  const manages = useMay(page, 'manage_queue', name);
  const state = [...states, /** @type {const} */ ('any')].find((known) => known === query.state);
  // The state that it opens at goes in the address, so that the list does not change under the user.
  useLayoutEffect(() => {
    if (queue && !state) remember({ state: mostTelling.find((one) => queue.counts[one] > 0) ?? 'pending' });
  });
  if (!queue || !state) return absent('queue', problem);

  /** @param {Client} api */
  const pause = async (api) => {
    await api.post(['queues', name, queue.paused ? 'resume' : 'pause']);
    toast(queue.paused ? 'Consumers get messages again.' : 'Paused. Messages still arrive.');
  };
  return [
    heading({ title: name, parent: 'queues', badge: queue.paused && badge('warning', 'paused') },
      manages && [action(queue.paused ? 'Resume' : 'Pause', pause), action('Delete…', (api) => askDelete(api, name), danger)]),
    stateTiles(queue.counts, (one) => link(['queues', name], { ...searchOf(query), state: one }), state),
    h('div.split',
      h('div.stack', queueMessages({ queue, state, query, manages }), queue.fair_by && queueTenants({ queue }), historyCharts({ queue: name })),
      h('div.stack',
        filters(queue, manages),
        queue.push?.url && webhook(queue),
        consumers(queue),
        queue.dead_letter && deadLetters(queue, queue.dead_letter),
        card('Settings', manages && action('Edit', (api) => askEdit(api, 'queue', name), { about: 'Edit the settings' }), h('div.inset',
          settingFacts({ kind: 'queue', described: queue, main: ['order', 'lease', 'max_attempts', 'max_bytes', 'overflow'], omit: ['filters', 'match_headers', 'where', 'dead_letter', 'push.url'] }))))),
  ];
});

/** @param {Queue} queue @param {boolean} manages */
function filters(queue, manages) {
  const most = 30;
  const conditions = Object.entries(queue.match_headers ?? {}).map(([key, choices]) => `${key}: ${choices.join(' or ')}`);
  const edit = action('Edit', (api) => askEdit(api, 'queue', queue.name, ['filters', 'syntax', 'match_headers', 'exclude_from', 'where']), { about: 'Edit the filters' });
  return card('Filters', manages && edit, h('div.inset.row',
    [...queue.filters.slice(0, most), ...conditions, queue.where].map((filter) => filter && h('code.chip', filter)),
    queue.filters.length > most && h('span.muted', `and ${number(queue.filters.length - most)} more`),
    queue.filters.length === 0 && h('span.muted', 'None: it gets only what is sent to it by name or by a binding.')));
}

/** @param {Queue} queue */
const webhook = ({ push, push_status: status }) =>
  card('Webhook', endpointBadge(status), h('div.inset.stack',
    h('code.chip', push?.url),
    status && [facts([['Since', time(status.since)], ['Delivered', number(status.delivered)], ['Failed', number(status.failed)]]), lastAnswers(status)]));

/** @param {Queue} queue @param {DeadLetter} target */
const deadLetters = (queue, target) =>
  card('Dead letters', deadLetterLink(queue), h('div.inset', facts([
    ['Go to', deadLetterTarget(target)], ['When', target.on?.join(', ')], ['Sent', number(queue.counts.dead_lettered ?? 0)],
  ])));

const atWork = component((/** @type {{name: string}} */ { name }) => {
  const { data } = useLive((api) => api.browse(name, { state: 'active', limit: 20, value_bytes: 1 }), []);
  return [...new Set(data?.messages.map((message) => message.consumer || 'unnamed'))].sort().join(', ') || 'nobody';
});

/** @param {Queue} queue */
function consumers({ name, counts, consumers, oldest_pending_age: age, pinned_bytes: pinned }) {
  const exits = /** @type {const} */ (['expired', 'dropped', 'purged', 'moved']);
  return card('Consumers', number(consumers), h('div.inset.stack',
    facts([
      ['At work now', counts.active > 0 ? atWork({ name }) : 'nobody'],
      ['Oldest pending', counts.pending ? span(seconds(age)) : 'none'],
      ['Pinned', size(pinned)],
      ['Received', count(counts.total_received, 'message')],
      ...exits.map((exit) => [capital(exit), counts[exit] ? number(counts[exit]) : undefined]),
    ]),
    consumers === 0 && h('div', h('p.muted', 'Nobody is consuming. This lists its messages, and changes nothing:'), command('queue peek', [name]))));
}
