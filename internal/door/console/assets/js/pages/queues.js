// The list of queues, which the broker sorts and searches.

import { component, h } from '../dom.js';
import { rate, seconds, span } from '../format.js';
import { action, primary } from '../parts/action.js';
import { badge, heading } from '../parts/card.js';
import { command } from '../parts/command.js';
import { empty } from '../parts/empty.js';
import { finder, useListing } from '../parts/listing.js';
import { askNew } from '../parts/settings.js';
import { stateBar, unfinished } from '../parts/states.js';
import { amount, nothing, rowLink, table } from '../parts/table.js';
import { go, link } from '../place.js';

/** @type {Column<RankedQueue>} */
export const queueColumn = {
  title: 'Queue', class: 'fill', sort: 'name',
  cell: ({ queue }) => [
    rowLink(link(['queues', queue.name]), queue.name), ' ', queue.paused && badge('warning', 'paused'),
    h('small.mono', queue.filters.slice(0, 5).join(', ') || 'no filter'),
  ],
};

/** @param {number} perSecond @param {string | undefined} window */
export const rateCell = (perSecond, window) => (window ? h('span', { class: perSecond === 0 && 'zero' }, rate(perSecond)) : nothing());

/** @param {{rows: RankedQueue[], window?: string}} found @returns {Column<RankedQueue>[]} */
function columns({ rows, window }) {
  const longest = Math.max(...rows.map(({ queue }) => unfinished(queue.counts)));
  return [
    queueColumn,
    { title: 'Backlog', class: 'number', sort: 'backlog', cell: ({ queue }) => amount(unfinished(queue.counts)) },
    { title: '', class: 'decor', cell: ({ queue }) => stateBar(queue.counts, longest) },
    { title: 'Pending', class: 'number', cell: ({ queue }) => amount(queue.counts.pending) },
    { title: 'Active', class: 'number', cell: ({ queue }) => amount(queue.counts.active + queue.counts.delayed) },
    { title: 'Failed', class: 'number', sort: 'failed', cell: ({ queue }) => amount(queue.counts.failed, 'failed') },
    { title: 'Oldest', class: 'number', sort: 'age', cell: ({ queue }) => (queue.counts.pending ? span(seconds(queue.oldest_pending_age)) : nothing()) },
    { title: 'In · done', class: 'number', sort: 'rate', cell: ({ received, completed }) => [rateCell(received, window), window && [' · ', rateCell(completed, window)]] },
    { title: 'Consumers', class: 'number', cell: ({ queue }) => amount(queue.consumers) },
  ];
}

/** @param {Page} page */
export const noQueues = (page) => (page.may('manage_queue')
  ? empty('queues', 'No queues yet', 'A queue keeps each message that its filters match until a consumer has completed it.', command('queue create', ['billing', 'orders/#']))
  : empty('queues', 'No queues for you', 'None that your role may consume exists yet.'));

/** useQueues lists those that have a setting, or all. @param {Page} page @param {typeof columns} columnsOf @param {() => Child} none @param {string} [setting] */
export function useQueues({ query }, columnsOf, none, setting) {
  const by = query.by ?? 'name';
  return useListing(async (api, { skip, limit }) => {
    const { queues, ...rest } = await api.rankQueues({ by, contains: query.find, with: setting, skip, limit });
    return { rows: queues, ...rest };
  }, (found) => table(found.rows, ({ queue }) => queue.name, columnsOf(found), by), none).list;
}

export const queuesPage = component((/** @type {Page} */ page) => [
  heading({ title: 'Queues', about: 'Durable mailboxes, which attract messages by their filters.' },
    finder('Find queues', 'Name contains…'), page.may('manage_queue') && action('New queue', newQueue, primary)),
  useQueues(page, columns, () => noQueues(page)),
]);

/** @param {Client} api */
const newQueue = (api) => askNew(api, 'queue', { main: ['filters'] }, async (name, settings) => {
  await api.create(['queues', name], settings);
  go(['queues', name]);
});
