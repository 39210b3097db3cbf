// A message: as a row, and in full.

import { component, h } from '../dom.js';
import { clip, moment, zone } from '../format.js';
import { useLive } from '../live.js';
import { link } from '../place.js';
import { facts } from './card.js';
import { drawer } from './dialog.js';
import { text, valueView } from './value.js';

/** @param {string} when */
export const time = (when) => h('time', { datetime: when, title: `${new Date(when).toLocaleString('sv')} ${zone}` }, moment(when));

/** @param {string | undefined} content */
const mono = (content) => (content === undefined ? undefined : h('span.mono', content));

/** @type {Column<Message>} */
export const timeColumn = { title: 'Time', class: 'muted', cell: (message) => time(message.timestamp) };

/** @type {Column<Message>} */
export const keyColumn = {
  title: 'Key', class: 'mono',
  cell: (message) => h('span', { title: text(message, 'key', 1024) }, clip(text(message, 'key') ?? '', 26)),
};

/**
 * topicColumn has the start of the value under the topic, and opens the message.
 * @template {Message} M @param {(message: M) => void} open @returns {Column<M>}
 */
export const topicColumn = (open) => ({
  title: 'Message', class: 'fill whole',
  cell: (message) => [h('button.link', { 'data-opens': true, onclick: () => open(message) }, message.topic || '(no topic)'), h('small.mono', text(message, 'value', 300))],
});

/** @param {{id?: string}} message */
export const followLink = ({ id }) => id && h('a.button', { href: link(['lookup'], { id }) }, 'Where did it go?');

/** Fetches a message with all of its value. @typedef {(api: Client) => Promise<Message | undefined>} FetchWhole */

/** @param {Message} message @param {FetchWhole} [fetchWhole] */
export const openMessage = (message, fetchWhole) =>
  drawer(message.topic, () => [message.id && h('div.row', followLink(message)), messageView({ message, fetchWhole })]);

/** @param {Message} message */
export const headersOf = ({ headers = {} }) =>
  (Array.isArray(headers) ? headers.map((header) => [text(header, 'key'), text(header, 'value')]) : Object.entries(headers));

/** messageView fetches the rest of a value that a list has cut, once. */
export const messageView = component((/** @type {{message: Message, fetchWhole?: FetchWhole}} */ { message, fetchWhole }) => {
  const { data, current } = useLive(async (api) => (message.value_size ? fetchWhole?.(api) : undefined), [message.id], Infinity);
  // A retained message may have been replaced meanwhile, and a compacted one removed.
  const whole = current && data?.timestamp === message.timestamp && data.offset === message.offset ? data : message;
  const headers = headersOf(message);
  return [
    facts([
      ['Id', mono(message.id)],
      ['Published', [time(message.timestamp), h('span.muted', ` ${zone}`)]],
      ['Key', mono(text(message, 'key', 4096))],
      ['Place', message.offset === undefined ? undefined : `partition ${message.partition}, offset ${message.offset}`],
      ['Priority', message.priority],
      ['TTL', message.ttl],
      ['Expires', message.expires_at && time(message.expires_at)],
      ['From', message.from],
      ['User', message.user],
      ['Reply to', mono(message.reply_to)],
      ['Correlation id', mono(message.correlation_id)],
    ]),
    valueView(whole),
    headers.length > 0 && h('section', h('h3', 'Headers'), facts(headers.map((pair) => pair.map(mono)))),
  ];
});
