// The list of created topics.

import { describe } from '../api.js';
import { component, h } from '../dom.js';
import { seconds, size } from '../format.js';
import { action, primary } from '../parts/action.js';
import { heading } from '../parts/card.js';
import { command } from '../parts/command.js';
import { empty } from '../parts/empty.js';
import { finder, useListing } from '../parts/listing.js';
import { askNew } from '../parts/settings.js';
import { amount, nothing, rowLink, table } from '../parts/table.js';
import { go, link } from '../place.js';

/** skew is the largest partition's size over the mean: 1 is an even spread. @param {Topic} topic */
export function skew(topic) {
  if (topic.total_size_bytes === 0) return nothing();
  const largest = Math.max(...Object.values(topic.partition_offsets).map((partition) => partition.size_bytes));
  const ratio = (largest * topic.partitions) / topic.total_size_bytes;
  return h('span', { class: ratio >= 2 && 'toned warning', title: 'The largest partition over the mean' }, `${ratio.toFixed(1)}×`);
}

/** @param {Topic} topic */
const retention = (topic) =>
  [seconds(topic.retention) && topic.retention, topic.retention_bytes && `${size(topic.retention_bytes)} a partition`].filter(Boolean).join(' or ') || 'for ever';

/** @type {Column<Topic>[]} */
const columns = [
  { title: 'Topic', class: 'fill', cell: ({ name }) => rowLink(link(['topics', name]), name) },
  { title: 'Partitions', class: 'number', cell: (topic) => topic.partitions },
  { title: 'Messages', class: 'number', cell: (topic) => amount(topic.total_messages) },
  { title: 'Size', class: 'number', cell: (topic) => size(topic.total_size_bytes) },
  { title: 'Skew', class: 'number', cell: skew },
  { title: 'Retention', class: 'number', cell: retention },
];

/**
 * findTopics reads on through the names until it has a page of those that contain a text, in any case.
 * @param {Client} api @param {string} text @param {string | undefined} cursor @param {number} limit
 * @returns {Promise<Paged<'topics', string>>}
 */
async function findTopics(api, text, cursor, limit) {
  /** @type {string[]} */
  const found = [];
  do {
    const page = await api.topicNames({ cursor, limit: 1000 });
    found.push(...page.topics.filter((name) => name.toLowerCase().includes(text.toLowerCase())));
    cursor = page.next_cursor;
  } while (cursor && found.length <= limit);
  return { topics: found.slice(0, limit), next_cursor: found.length > limit ? found[limit - 1] : undefined };
}

export const topicsPage = component((/** @type {Page} */ { query, may }) => {
  const { list } = useListing(async (api, { cursor, limit }) => {
    const { topics, next_cursor: next } = await (query.find ? findTopics(api, query.find, cursor, limit) : api.topicNames({ cursor, limit }));
    return { rows: await describe(topics, api.topic), next };
  }, ({ rows }) => table(rows, ({ name }) => name, columns),
  () => empty('topics', 'No created topics', 'Publishing needs none. A created topic keeps its messages in a log that can be read again.',
    may('create_topic') && command('topic create', ['orders'])), 20);
  return [
    heading({ title: 'Topics', about: 'Partitioned logs, which can be read again.' }, finder('Find topics', 'Name contains…'), may('create_topic') && action('New topic', newTopic, primary)),
    list,
  ];
});

/** @param {Client} api */
const newTopic = (api) =>
  askNew(api, 'topic', { main: ['partitions', 'retention'], hint: 'Its log also stores every topic under it, such as orders/eu for orders.' }, async (name, settings) => {
    await api.post(['topics'], { name, ...settings });
    go(['topics', name]);
  });
