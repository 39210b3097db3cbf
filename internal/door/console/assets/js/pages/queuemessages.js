// A queue's messages: those in one state, those that a search finds, or those that failed alike.

import { component, h } from '../dom.js';
import { capital, number } from '../format.js';
import { useLive } from '../live.js';
import { action, danger } from '../parts/action.js';
import { bar, card } from '../parts/card.js';
import { command } from '../parts/command.js';
import { drawer } from '../parts/dialog.js';
import { empty } from '../parts/empty.js';
import { field, form } from '../parts/form.js';
import { pageNumber, pager } from '../parts/listing.js';
import { followLink, keyColumn, messageView, time, timeColumn, topicColumn } from '../parts/message.js';
import { searchFields, selectorOf } from '../parts/search.js';
import { deadHeader, errorView, remedies, stateBadge, timeline } from '../parts/standing.js';
import { meanings, states } from '../parts/states.js';
import { table } from '../parts/table.js';
import { trouble } from '../parts/trouble.js';
import { link, narrow } from '../place.js';
import { askMove, askRetry } from './queuebulk.js';
import { askPurge } from './queuediscard.js';

const limit = 20;

/** A search that has passed over many answers early, so it is asked again until it has some. @param {Client} api @param {string} name @param {Query} query */
async function find(api, name, query) {
  let found = await api.browse(name, { ...query, limit });
  while (found.messages.length === 0 && found.next) found = await api.browse(name, { ...query, limit, cursor: found.next });
  return found;
}

export const queueMessages = component((/** @type {{queue: Queue, state: State | 'any', query: Partial<Values>, manages: boolean}} */ { queue, state, query, manages }) => {
  /** @type {import('./queuebulk.js').Choice} */
  const choice = { state: state === 'any' ? undefined : state, where: selectorOf(query) || undefined, error_group: query.error };
  const searches = Boolean(choice.where);
  // A search reads every message, so it is not repeated unasked.
  const { data, problem, current } = useLive((api) => find(api, queue.name, { ...choice, cursor: query.cursor }), [choice, query.cursor], searches ? Infinity : undefined);
  const found = searches || choice.error_group ? 'these' : 'all';
  const buttons = manages && current && Boolean(data?.messages.some((message) => state !== 'any' || message.state !== 'completed')) && [
    (state === 'failed' || (state === 'any' && queue.counts.failed > 0)) && action(`Retry ${found}…`, (api) => askRetry(api, queue.name, choice)),
    state !== 'completed' && action(`Move ${found}…`, (api) => askMove(api, queue.name, choice, data?.messages ?? [])),
    action(`Purge ${found}…`, (api) => askPurge(api, queue.name, choice), danger),
  ];
  const search = form({
    inline: true, verb: 'Search', tone: '', problem: searches ? problem : undefined, submit: (typed) => narrow({ ...typed, error: typed.state === 'failed' ? query.error : undefined }),
    fields: [searchFields(query), field('In', 'state', { value: state, options: [['any', 'any state'], ...states] })],
    buttons: searches && h('a.button', { href: link(['queues', queue.name], { state }) }, 'Clear'),
  });
  const list = () => {
    if (!data || (searches && !current)) return searches && problem ? undefined : searches ? h('p.inset.muted', 'Searching…') : trouble(problem);
    if (data.messages.length) return table(data.messages, ({ id }) => id, columns(queue, state, manages));
    return current && pageNumber() === 1 ? none(queue, state, found === 'these', manages) : trouble(undefined);
  };
  return card([state === 'any' ? 'Messages' : capital(state), h('span.muted.aside', explain(queue, state))], buttons,
    h('details.inset.search', { open: searches || undefined }, h('summary', 'Search by key, topic, header or value'), search),
    state === 'failed' && !searches && queue.counts.failed > 0 && errorGroups({ name: queue.name, chosen: query.error }),
    list(),
    data && pager({ current, shown: data.messages.length, next: data.next }));
});

const errorGroups = component((/** @type {{name: string, chosen?: string}} */ { name, chosen }) => {
  const most = 50;
  const { data, problem } = useLive((api) => api.errorGroups(name), [], 5000);
  if (!data) return trouble(problem);
  if (data.groups.length === 0) return undefined;
  const others = data.groups.slice(most).reduce((all, { count }) => all + count, data.others);
  return h('div.inset.errors', h('h3', 'By error'),
    h('ol.ranking.bounded', data.groups.slice(0, most).map(({ name, count }) => h('li', { key: name },
      h('div',
        h('button.link', { 'aria-pressed': name === chosen, title: name, onclick: () => narrow({ error: name === chosen ? undefined : name }) }, name),
        h('span.muted.number', number(count))),
      bar([['failed', count]], data.groups[0].count)))),
    others > 0 && h('p.muted', `And ${number(others)} with other errors.`));
});

/** @param {Queue} queue @param {State | 'any'} state */
function explain({ counts }, state) {
  if (state === 'completed' && counts.completed < counts.total_completed) return `The last ${number(counts.completed)} are kept`;
  if (state === 'pending' && counts.blocked > 0) return `${number(counts.blocked)} wait behind their keys`;
  return state === 'any' ? 'In any state' : meanings[state];
}

/** @param {Queue} queue @param {QueuedMessage} message @param {boolean} manages */
function open(queue, message, manages) {
  /** @param {Client} api */
  const fetchWhole = async (api) => (await api.why({ id: message.id, queue: queue.name })).message;
  drawer(message.topic, (close) => [
    h('div.row', stateBadge(message), h('span.muted', message.attempt > 0 && `attempt ${message.attempt}${queue.max_attempts ? ` of ${queue.max_attempts}` : ''}`)),
    h('div.row', manages && remedies(queue.name, message, message.state, close), followLink(message)),
    errorView(message), messageView({ message: { priority: 0, ...message }, fetchWhole }), timeline(message),
  ]);
}

/** @param {QueuedMessage} message */
function note(message) {
  const origin = deadHeader(message, 'queue');
  if (message.state === 'failed') return h('span.clamp.toned.failed', message.error.slice(0, 300));
  if (origin) return h('span.clamp.muted', `Dead letter of ${origin}: ${deadHeader(message, 'error')?.slice(0, 300) || deadHeader(message, 'reason')}`);
  if (message.state === 'scheduled' && message.until) return ['due ', time(message.until)];
  if (message.state === 'completed') return `attempt ${message.attempt}`;
  return message.blocked ? stateBadge(message) : message.consumer;
}

/** @param {Queue} queue @param {State | 'any'} state @param {boolean} manages @returns {Column<QueuedMessage>[]} */
const columns = (queue, state, manages) => [
  timeColumn, topicColumn((message) => open(queue, message, manages)), keyColumn,
  ...(state === 'any' ? [{ title: 'State', cell: stateBadge }] : []),
  { title: { failed: 'Error', active: 'Consumer', delayed: 'Consumer' }[/** @type {string} */ (state)] ?? '', class: 'fill note', cell: note },
];

/** @param {Queue} queue @param {State | 'any'} state @param {boolean} searched @param {boolean} manages */
function none(queue, state, searched, manages) {
  const kind = state === 'any' ? 'messages' : `${state} messages`;
  if (searched) {
    return empty('lookup', `No ${kind} match`, 'Text is matched in its own case.',
      state !== 'any' && h('button', { onclick: () => narrow({ state: 'any', error: undefined }) }, 'Look in every state'));
  }
  if (queue.counts.total_received > 0) return empty(state === 'failed' ? 'check' : 'queues', `No ${kind}`, 'The list fills by itself when there are some.');
  return queue.kind === 'endpoint' || !manages
    ? empty('publish', 'Nothing has arrived yet', 'It gets what is published to a topic that it matches.')
    : empty('publish', 'Nothing has arrived yet', 'Publish to a topic that its filters match, or send it a real message by name:', command('pub', ['hello'], { queue: queue.name }));
}
