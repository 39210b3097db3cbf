// The queues that send on what they give up on, and where that goes.

import { component, h } from '../dom.js';
import { heading } from '../parts/card.js';
import { empty } from '../parts/empty.js';
import { finder } from '../parts/listing.js';
import { amount } from '../parts/table.js';
import { queueLink } from '../parts/verdicts.js';
import { link } from '../place.js';
import { queueColumn, useQueues } from './queues.js';

/** @param {DeadLetter} target */
export const deadLetterTarget = ({ queue, topic, exchange }) => {
  if (queue) return ['queue ', queueLink(queue)];
  return topic ? ['topic ', h('a', { href: link(['routing'], { topic }) }, topic)] : ['exchange ', h('a', { href: link(['exchanges', exchange ?? '']) }, exchange)];
};

/** deadLetterLink searches the target, which other queues may share, for those of one. @param {Queue} queue */
export const deadLetterLink = ({ name, dead_letter: target }) =>
  target?.queue && h('a.button', { href: link(['queues', target.queue], { state: 'pending', header: `fanlog-dead-queue: ${name}` }), 'aria-label': `See the dead letters of ${name}` }, 'See them');

/** @type {Column<RankedQueue>[]} */
const columns = [
  queueColumn,
  { title: 'Go to', class: 'fill', cell: ({ queue }) => deadLetterTarget(queue.dead_letter ?? {}) },
  { title: 'When', class: 'muted', cell: ({ queue }) => queue.dead_letter?.on?.join(', ') },
  { title: 'Sent', class: 'number', cell: ({ queue }) => amount(queue.counts.dead_lettered ?? 0) },
  { title: 'Failed, not sent', class: 'number', sort: 'failed', cell: ({ queue }) => amount(queue.counts.failed, 'failed') },
  { title: '', class: 'number', cell: ({ queue }) => deadLetterLink(queue) },
];

export const deadLettersPage = component((/** @type {Page} */ page) => [
  heading({ title: 'Dead letters', about: 'The queues that send on what has failed, expired or been dropped.' }, finder('Find queues', 'Name contains…')),
  useQueues(page, () => columns, () => empty('deadletters', 'No queue sends dead letters', 'Give one a “Dead letter” in its settings. Until then, its failed messages stay in it.'), 'dead_letter'),
]);
