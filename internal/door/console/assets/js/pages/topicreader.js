// Reads one partition of a topic from an offset or a time, or searches all of them.

import { component, h } from '../dom.js';
import { count } from '../format.js';
import { changed, useLive } from '../live.js';
import { card } from '../parts/card.js';
import { command } from '../parts/command.js';
import { empty } from '../parts/empty.js';
import { field, form, pastTime, timeHint } from '../parts/form.js';
import { pager } from '../parts/listing.js';
import { keyColumn, openMessage, timeColumn, topicColumn } from '../parts/message.js';
import { searchFields, selectorOf } from '../parts/search.js';
import { table } from '../parts/table.js';
import { link, narrow, remember } from '../place.js';
import { mistake } from '../problem.js';

const limit = 20;
const mostFound = 100;

/** @typedef {{messages: Message[], footer?: Child, next?: string}} Reading */

/** Newest reads again even if the address stays the same. @param {string} partition @param {number | undefined} from */
function turn(partition, from) {
  remember({ partition, from });
  changed();
}

/** @param {string} from @returns {{offset?: number, since?: string}} */
const startOf = (from) => (/^\d+$/.test(from) ? { offset: Number(from) } : from ? { since: pastTime('from', from) } : {});

/** @param {Client} api @param {string} name @param {string | undefined} chosen @param {string} from @returns {Promise<Reading>} */
async function read(api, name, chosen, from) {
  const ranges = (await api.topic(name)).partition_offsets;
  const partition = chosen || (Object.keys(ranges).find((index) => ranges[index].size_bytes > 0) ?? '0');
  const range = ranges[partition];
  if (!range) throw mistake('partition', `There is no partition ${partition}.`);
  /** @param {number} offset */
  const before = (offset) => Math.max(range.earliest, offset - limit);
  const start = from ? startOf(from) : { offset: before(range.latest) };
  if (start.offset !== undefined && (start.offset < range.earliest || start.offset > range.latest)) {
    throw mistake('from', `Partition ${partition} has the offsets from ${range.earliest} to ${range.latest}.`);
  }
  let found = await api.read(name, partition, { ...start, limit });
  // A repair may have skipped offsets. A page that starts among them has nothing before it but the jump.
  const skipped = range.latest - range.earliest - range.messages;
  const startsInJump = skipped > 0 && (found.messages[0]?.offset ?? found.next) > Number(start.offset);
  if (startsInJump && !from) found = await api.read(name, partition, { offset: before(range.latest - skipped), limit });
  const first = found.messages[0]?.offset ?? found.next;
  /** @param {string} label @param {number | undefined} offset */
  const jump = (label, offset, enabled = true) =>
    h('button', { 'aria-disabled': !enabled, 'data-repeats': true, onclick: () => enabled && turn(partition, offset) }, label);
  return {
    messages: found.messages,
    footer: [`Partition ${partition}`, h('div.row',
      jump('Earlier', before(startsInJump && from ? first - skipped : first), first > range.earliest), jump('Later', found.next), jump('Newest', undefined))],
  };
}

/**
 * search goes through each partition up to where that ended when it began. It finds a page at a time, and resume is the partition and offset at which that starts.
 * @param {Client} api @param {string} name @param {{chosen?: string, from: string, where: string, resume?: string}} options
 * @returns {Promise<Reading>}
 */
async function search(api, name, { chosen, from, where, resume = '' }) {
  const ranges = Object.entries((await api.topic(name)).partition_offsets).filter(([index]) => !chosen || index === chosen);
  const [first = 0, firstOffset] = resume.match(/^(\d+)-(\d+)$/)?.slice(1).map(Number) ?? [];
  /** @type {Message[]} */
  const messages = [];
  for (const [partition, { earliest, latest }] of ranges.filter(([index]) => Number(index) >= first)) {
    let { since, offset = earliest } = Number(partition) === first && firstOffset !== undefined ? { since: undefined, offset: firstOffset } : startOf(from);
    while (offset < latest) {
      // One more tells whether there is a next page, and where it starts.
      const found = await api.read(name, partition, { ...(since ? { since } : { offset: Math.max(offset, earliest) }), where, limit: mostFound + 1 - messages.length });
      messages.push(...found.messages);
      if (messages.length > mostFound) return { messages: messages.slice(0, mostFound), next: `${partition}-${messages[mostFound].offset}` };
      if (found.next <= offset) break;
      [since, offset] = [undefined, found.next];
    }
  }
  return { messages, footer: !resume && `Found ${count(messages.length, 'message')} in ${count(ranges.length, 'partition')}.` };
}

export const topicReader = component((/** @type {{topic: Topic, query: Partial<Values>}} */ { topic: { name, partition_offsets: ranges }, query }) => {
  const [from, where] = [query.from?.trim() ?? '', selectorOf(query)];
  const { data, problem, current } = useLive((api) => (where ? search(api, name, { chosen: query.partition, from, where, resume: query.cursor }) : read(api, name, query.partition, from)), [query], Infinity);
  const controls = form({
    inline: true, verb: 'Read', tone: '', problem, submit: narrow,
    buttons: where && h('a.button', { href: link(['topics', name]) }, current ? 'Clear' : 'Stop'),
    fields: [
      field('Partition', 'partition', { value: query.partition, options: [['', 'any'], ...Object.keys(ranges)] }),
      field('From', 'from', { wide: true, value: query.from, placeholder: 'An offset or a time', hint: timeHint, also: ['since', 'offset'] }),
      h('details.search', { open: Boolean(where) || undefined }, h('summary', 'Search by key, topic, header or value'), h('div.inline', searchFields(query))),
    ],
  });
  /** @param {Message} message */
  const open = (message) =>
    openMessage(message, async (api) => (await api.read(name, message.partition ?? 0, { offset: message.offset, limit: 1, value_bytes: undefined })).messages[0]);
  const list = (/** @type {Reading} */ { messages, footer, next }) => [
    messages.length > 0 ? table(messages, ({ partition, offset }) => `${partition} ${offset}`, [
      { title: 'Offset', class: 'number muted', cell: ({ partition, offset }) => (where ? `${partition} · ${offset}` : offset) }, timeColumn, topicColumn(open), keyColumn,
    ]) : where ? empty('lookup', 'No messages match', 'Text is matched in its own case.')
      : empty('topics', 'No messages here', 'This partition has none from there on. This prints the topic, and changes nothing:', command('topic read', [name])),
    footer ? h('footer', footer) : pager({ current, shown: messages.length, next }),
  ];
  return h('div', { id: 'reader', tabindex: -1 }, card('Messages', '', h('div.inset', controls),
    // The pager stays while another page is searched for, since it has the focus.
    where && !current && h('p.inset.muted', { role: 'status' }, 'Searching…'), data && (current || !where || query.page) && list(data)));
});
