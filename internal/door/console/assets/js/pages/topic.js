// One created topic: its messages, its partitions, the groups that read it, and its settings.

import { component, h } from '../dom.js';
import { count, number, size } from '../format.js';
import { useLive } from '../live.js';
import { action, danger } from '../parts/action.js';
import { bar, card, heading, tiles } from '../parts/card.js';
import { askBounded } from '../parts/discard.js';
import { toast } from '../parts/notices.js';
import { askEdit, settingFacts } from '../parts/settings.js';
import { amount, rowLink, table } from '../parts/table.js';
import { absent, trouble } from '../parts/trouble.js';
import { go, link, narrow } from '../place.js';
import { asProblem, mistake } from '../problem.js';
import { useMay } from '../rights.js';
import { topicReader } from './topicreader.js';
import { skew } from './topics.js';

const mostGroups = 10;

export const topicPage = component((/** @type {Page} */ page) => {
  const { name, query } = page;
  const { data: topic, problem } = useLive((api) => api.topic(name), []);
  const [manages, reads] = [useMay(page, 'manage_topic', name), useMay(page, 'read_topic', name)];
  if (!topic) return absent('topic', problem);
  return [
    heading({ title: name, parent: 'topics' }, manages && action('Delete…', (api) => askDelete(api, name), danger)),
    tiles([['Messages', number(topic.total_messages)], ['Size', size(topic.total_size_bytes)], ['Skew', skew(topic)]]),
    h('div.split',
      h('div.stack', partitions(topic, reads), reads && topicReader({ topic, query })),
      h('div.stack',
        page.may('use_group') && readers({ name }),
        card('Settings', manages && action('Edit', (api) => askEdit(api, 'topic', name), { about: 'Edit the settings' }),
          h('div.inset', settingFacts({ kind: 'topic', described: topic, main: ['partitions', 'retention', 'retention_bytes', 'cleanup'] }))))),
  ];
});

/** The reader may be out of sight, as on a phone, so choosing a partition goes there. @param {string} partition */
function read(partition) {
  narrow({ partition, from: undefined });
  const reader = document.getElementById('reader');
  reader?.focus({ preventScroll: true });
  reader?.scrollIntoView();
}

/** @param {Topic} topic @param {boolean} reads */
function partitions(topic, reads) {
  const rows = Object.entries(topic.partition_offsets).map(([index, partition]) => ({ index, ...partition }));
  const largest = Math.max(...rows.map((row) => row.size_bytes));
  return card('Partitions', number(topic.partitions), h('div.bounded', table(rows, (row) => row.index, [
    { title: 'Partition', cell: ({ index }) => (reads ? h('button.link', { 'data-opens': true, 'aria-label': `Read partition ${index}`, onclick: () => read(index) }, index) : index) },
    { title: '', class: 'fill decor', cell: (row) => bar([['active', row.size_bytes]], largest) },
    { title: 'Size', class: 'number', cell: (row) => size(row.size_bytes) },
    { title: 'Messages', class: 'number', cell: (row) => amount(row.messages) },
    { title: 'Earliest', class: 'number muted', cell: (row) => row.earliest },
    { title: 'Next', class: 'number muted', cell: (row) => row.latest },
  ])));
}

const readers = component((/** @type {{name: string}} */ { name }) => {
  const { data, problem } = useLive((api) => api.rankGroups({ topic: name, limit: mostGroups }), []);
  if (!data) return card('Read by', '', trouble(problem));
  return card('Read by', data.total > mostGroups && h('a', { href: link(['groups'], { topic: name, by: 'lag' }) }, `All ${number(data.total)}`),
    data.total === 0 ? h('p.inset.muted', 'No group reads this topic.') : table(data.groups, (group) => group.name, [
      { title: 'Group', class: 'fill whole', cell: (group) => rowLink(link(['groups', group.name]), group.name) },
      { title: 'Lag', class: 'number', cell: (group) => amount(group.lag) },
    ]));
});

/** @param {Client} api @param {string} name */
const askDelete = (api, name) => askBounded({
  tally: async () => (await api.topic(name)).total_messages,
  question: (n) => ({ title: `Delete “${name}”?`, text: n ? `Its ${count(n, 'message')} will be lost.` : 'It has no messages.', verb: 'Delete', name: n ? name : undefined }),
  discard: async (atMost) => {
    await api.remove(['topics', name], { at_most: atMost }).catch((error) => {
      const { code, queues } = asProblem(error);
      throw code === 'topic_in_use' ? mistake('', `These queues still need its messages: ${queues?.join(', ')}. Consume or purge them first.`) : error;
    });
    toast(`Deleted “${name}”.`);
    go(['topics']);
  },
});
