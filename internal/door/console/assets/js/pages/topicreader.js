// Browses one partition of a topic, from an offset or a time.

import { get } from '../api.js';
import { h } from '../dom.js';
import { quote } from '../format.js';
import { live } from '../live.js';
import { card } from '../parts/card.js';
import { empty } from '../parts/empty.js';
import { field, form, values } from '../parts/form.js';
import { keyColumn, timeColumn, topicColumn } from '../parts/message.js';
import { table } from '../parts/table.js';
import { remember } from '../place.js';

const limit = 20;

export function topicReader(page) {
  const path = ['topics', page.name];
  const fields = [
    field('Partition', 'partition', { type: 'number', min: 0, value: page.query.partition }),
    field('From', 'from', { wide: true, value: page.query.from, placeholder: 'An offset, a time ago (15m), or 2026-01-31T08:00:00Z' }),
  ];
  const read = () => {
    remember(values(controls));
    return list.refresh();
  };
  const controls = form('inline', fields, h('button', 'Read'), read);
  const jump = (offset) => () => {
    controls.elements.from.value = offset;
    read();
  };

  const list = live(page, async () => {
    const ranges = (await get(path)).partition_offsets;
    controls.elements.partition.value ||= Object.keys(ranges).find((index) => ranges[index].size_bytes > 0) ?? '0';
    const { partition, from } = values(controls);
    const range = ranges[partition] ?? { earliest: 0, latest: 0, messages: 0 };
    const before = (offset) => Math.max(range.earliest, offset - limit);
    const start = /^\d*$/.test(from.trim()) ? { offset: from.trim() || before(range.latest) } : { since: from.trim() };
    const pageAt = (where) => get([...path, 'partitions', partition, 'messages'], { ...where, limit });
    let found = await pageAt(start);
    // A repair may have skipped offsets. A page that starts among them has nothing before it but the jump.
    const skipped = range.latest - range.earliest - range.messages;
    const startsInJump = skipped > 0 && (found.messages[0]?.offset ?? found.next_offset) > Number(start.offset);
    const acrossJump = startsInJump && !from.trim();
    if (acrossJump) found = await pageAt({ offset: before(range.latest - skipped) });
    const { messages, next_offset: next } = found;
    const first = messages[0]?.offset ?? next;
    const earlier = before(startsInJump && !acrossJump ? first - skipped : first);
    return h('div',
      messages.length
        ? table([['Offset', 'number muted', (message) => message.offset], timeColumn, topicColumn(), keyColumn], messages)
        : empty('topics', 'No messages here', 'This partition has none from there on.', `pub ${quote(page.name)} hello`),
      h('footer', `Partition ${partition}`, h('div.row',
        h('button', { disabled: first <= range.earliest, onclick: jump(earlier) }, 'Earlier'),
        h('button', { onclick: jump(next) }, 'Later'),
        h('button', { onclick: jump('') }, 'Newest'))));
  }, Infinity);

  return card('Messages', '', h('div.inset', controls), list);
}
