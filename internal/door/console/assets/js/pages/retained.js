// The last message of each topic that was published with retain.

import { component, h } from '../dom.js';
import { count } from '../format.js';
import { action, danger } from '../parts/action.js';
import { heading } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { empty } from '../parts/empty.js';
import { field, form } from '../parts/form.js';
import { useListing } from '../parts/listing.js';
import { keyColumn, openMessage, timeColumn, topicColumn } from '../parts/message.js';
import { toast } from '../parts/notices.js';
import { table } from '../parts/table.js';
import { narrow } from '../place.js';

/** @param {Message} message */
const open = (message) => openMessage(message, async (api) => (await api.retained({ filter: message.topic, syntax: 'exact', value_bytes: undefined })).messages[0]);

/** @param {Client} api @param {string} topic */
const askDelete = (api, topic) =>
  ask({ title: `Delete the retained message of “${topic}”?`, text: 'New subscribers will not get it. Nothing is published. This cannot be undone.', verb: 'Delete', tone: 'danger' }, async () => {
    /** @type {{count: number}} */
    const deleted = await api.remove(['retained'], { filter: topic, syntax: 'exact' });
    toast(`Deleted ${count(deleted.count, 'retained message')}.`);
  });

export const retainedPage = component((/** @type {Page} */ { query, may }) => {
  const { list, problem } = useListing(async (api, { cursor, limit }) => {
    const { messages, next_cursor: next } = await api.retained({ filter: query.filter, cursor, limit });
    return { rows: messages, next };
  }, ({ rows }) => table(rows, ({ topic }) => topic, [
    timeColumn, topicColumn(open), keyColumn,
    { title: '', class: 'number', cell: ({ topic }) => may('publish') && action('Delete…', (api) => askDelete(api, topic), { ...danger, about: `Delete that of ${topic}` }) },
  ]), () => empty('retained', 'No retained messages', query.filter ? 'No topic that the filter matches has one.' : 'A message that is published with “retain” stays as its topic’s last value.'));
  // A role that may hear only some topics has to say which.
  const needsFilter = problem?.code === 'forbidden' && !query.filter;
  return [
    heading({ title: 'Retained', about: 'The last value of each topic, which a new subscriber gets at once.' }),
    h('div.card.inset', form({
      inline: true, verb: 'Show', tone: '', submit: narrow, problem: needsFilter ? undefined : problem,
      fields: field('Filter', 'filter', { wide: true, value: query.filter, placeholder: 'rooms/+/lamp' }),
    })),
    needsFilter ? h('section.card', empty('retained', 'Give a filter', 'Your role may read only some topics.')) : (!problem || problem.isOutage) && list,
  ];
});
