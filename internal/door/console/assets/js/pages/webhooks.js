// The queues that the broker pushes to an endpoint.

import { component, h } from '../dom.js';
import { heading } from '../parts/card.js';
import { empty } from '../parts/empty.js';
import { finder } from '../parts/listing.js';
import { time } from '../parts/message.js';
import { answerBadge, endpointBadge } from '../parts/push.js';
import { unfinished } from '../parts/states.js';
import { amount, nothing } from '../parts/table.js';
import { queueColumn, useQueues } from './queues.js';

/** @type {Column<RankedQueue>[]} */
const columns = [
  queueColumn,
  { title: 'Endpoint', class: 'fill', cell: ({ queue }) => [endpointBadge(queue.push_status), h('small.mono', { title: queue.push?.url }, queue.push?.url)] },
  { title: 'Last answer', cell: ({ queue }) => queue.push_status?.answers.slice(0, 1).map((answer) => [answerBadge(answer), ' ', time(answer.at)])[0] ?? nothing() },
  { title: 'Delivered', class: 'number', cell: ({ queue }) => amount(queue.push_status?.delivered ?? 0) },
  { title: 'Backlog', class: 'number', sort: 'backlog', cell: ({ queue }) => amount(unfinished(queue.counts)) },
  { title: 'Failed', class: 'number', sort: 'failed', cell: ({ queue }) => amount(queue.counts.failed, 'failed') },
];

export const webhooksPage = component((/** @type {Page} */ page) => [
  heading({ title: 'Webhooks', about: 'Push queues, whose messages the broker POSTs to a URL.' }, finder('Find queues', 'Name contains…')),
  useQueues(page, () => columns, () => empty('webhooks', 'No queue pushes', 'Give one a “Push URL” in its settings.'), 'push'),
]);
