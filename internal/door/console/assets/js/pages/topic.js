// One created topic: its partitions, the groups that read it, and its messages.

import { describe, get } from '../api.js';
import { h } from '../dom.js';
import { number, size, sum } from '../format.js';
import { live } from '../live.js';
import { bar, card, heading, tiles } from '../parts/card.js';
import { amount, rowLink, table } from '../parts/table.js';
import { link } from '../place.js';
import { topicReader } from './topicreader.js';
import { retention, skew } from './topics.js';

const mostGroups = 30;

export function topicPage(page) {
  const summary = live(page, async () => {
    const [topic, names] = await Promise.all([get(['topics', page.name]), get(['groups'], { limit: mostGroups })]);
    return [
      heading({ title: topic.name, parent: 'topics', about: `Retention: ${retention(topic)}` }),
      tiles([['Messages', number(topic.total_messages)], ['Size', size(topic.total_size_bytes)], ['Skew', skew(topic)]]),
      h('div.split', partitions(topic), readers(topic, await describe('groups', names.groups), names.next_cursor)),
    ];
  });
  return [summary, topicReader(page)];
}

function partitions(topic) {
  const rows = Object.entries(topic.partition_offsets).map(([index, partition]) => ({ index, ...partition }));
  const largest = Math.max(...rows.map((row) => row.size_bytes));
  return card('Partitions', number(topic.partitions), h('div.bounded', table([
    ['Partition', '', (row) => rowLink(link(['topics', topic.name], { partition: row.index }), row.index)],
    ['Share', 'fill', (row) => bar([['active', row.size_bytes]], largest)],
    ['Size', 'number', (row) => size(row.size_bytes)],
    ['Messages', 'number minor', (row) => amount(row.messages)],
    ['Earliest', 'number minor muted', (row) => row.earliest],
    ['Next', 'number minor muted', (row) => row.latest],
  ], rows)));
}

function readers(topic, groups, more) {
  const rows = groups
    .map(({ name, partitions }) => ({ name, partitions: partitions.filter((partition) => partition.topic === topic.name) }))
    .filter((group) => group.partitions.length > 0);
  const columns = [
    ['Group', 'fill', (group) => rowLink(link(['groups', group.name]), group.name)],
    ['Lag', 'number', (group) => amount(sum(group.partitions.map((partition) => partition.lag)))],
  ];
  return card('Read by', more ? `among the first ${mostGroups} groups` : '', rows.length ? table(columns, rows) : h('p.inset.muted', 'No group reads this topic.'));
}
