// One consumer group: how far it has read, and who reads what.

import { get } from '../api.js';
import { h } from '../dom.js';
import { number } from '../format.js';
import { live } from '../live.js';
import { bar, card, heading, tiles } from '../parts/card.js';
import { amount, rowLink, table } from '../parts/table.js';
import { link } from '../place.js';

export function groupPage(page) {
  return live(page, async () => {
    const group = await get(['groups', page.name]);
    const worst = Math.max(0, ...group.partitions.map((partition) => partition.lag));
    const clients = new Map(group.members.map((member) => [member.member_id, member.client_id || member.member_id]));
    const next = ({ topic, partition, latest, lag }) => link(['topics', topic], { partition, from: latest - lag });
    return [
      heading({ title: group.name, parent: 'groups' }),
      tiles([['Lag', number(group.lag)], ['Missed', number(group.missed)], ['Members', number(group.members.length)], ['Generation', number(group.generation)]]),
      card('Partitions', 'Open one to read what comes next', table([
        ['Partition', '', (row) => rowLink(next(row), `${row.topic} · ${row.partition}`)],
        ['Member', 'minor', (row) => clients.get(row.member_id) ?? h('span.zero', 'none')],
        ['Committed', 'number minor muted', (row) => row.committed ?? '–'],
        ['End', 'number minor muted', (row) => row.latest],
        ['Gap', 'number', (row) => amount(row.gap)],
        ['Lag', 'number', (row) => amount(row.lag)],
        ['', 'fill', (row) => bar([['pending', row.lag]], worst)],
      ], group.partitions)),
    ];
  });
}
