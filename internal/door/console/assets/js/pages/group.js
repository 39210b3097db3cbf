// One consumer group: how far it has read, and who reads what.

import { component, h } from '../dom.js';
import { number } from '../format.js';
import { useLive } from '../live.js';
import { action, danger } from '../parts/action.js';
import { bar, card, heading, tiles } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { historyCharts } from '../parts/history.js';
import { toast } from '../parts/notices.js';
import { amount, rowLink, table } from '../parts/table.js';
import { absent } from '../parts/trouble.js';
import { go, link } from '../place.js';
import { askReset } from './groupreset.js';

export const groupPage = component((/** @type {Page} */ { name }) => {
  const { data: group, problem } = useLive((api) => api.group(name), []);
  if (!group) return absent('group', problem);
  const worst = Math.max(0, ...group.partitions.map((partition) => partition.lag));
  const clients = new Map(group.members.map((member) => [member.member_id, member.client_id || member.member_id]));
  /** @param {Client} api */
  const remove = (api) => ask({ title: `Delete “${name}”?`, text: 'It forgets how far it has read. No message is deleted.', verb: 'Delete', tone: 'danger' }, async () => {
    await api.remove(['groups', name]);
    toast(`Deleted “${name}”.`);
    go(['groups']);
  });
  return [
    heading({ title: name, parent: 'groups' }, group.partitions.length > 0 && action('Move offsets…', (api) => askReset(api, group)), action('Delete…', remove, danger)),
    tiles([['Lag', number(group.lag)], ['Missed', number(group.missed)], ['Members', number(group.members.length)], ['Generation', number(group.generation)]]),
    card('Partitions', 'Open one to read what comes next', table(group.partitions, (row) => `${row.topic} ${row.partition}`, [
      { title: 'Partition', cell: ({ topic, partition, next }) => rowLink(link(['topics', topic], { partition, from: next }), `${topic} · ${partition}`) },
      { title: 'Member', cell: (row) => clients.get(row.member_id ?? '') ?? h('span.zero', 'none') },
      { title: 'Committed', class: 'number muted', cell: (row) => row.committed ?? '–' },
      { title: 'Next', class: 'number muted', cell: (row) => row.next },
      { title: 'End', class: 'number muted', cell: (row) => row.latest },
      { title: 'Gap', class: 'number', cell: (row) => amount(row.gap, 'failed') },
      { title: 'Lag', class: 'number', cell: (row) => amount(row.lag) },
      { title: '', class: 'fill decor', cell: (row) => bar([['pending', row.lag]], worst) },
    ])),
    historyCharts({ group: name }),
  ];
});
