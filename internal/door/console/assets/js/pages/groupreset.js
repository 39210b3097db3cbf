// Moves a group's offsets, after a preview. What is stored is the very offsets that the preview has shown.

import { h } from '../dom.js';
import { count, number, sum } from '../format.js';
import { ask } from '../parts/dialog.js';
import { field, pastTime, timeHint } from '../parts/form.js';
import { toast } from '../parts/notices.js';
import { nothing, table } from '../parts/table.js';
import { mistake } from '../problem.js';

/** @param {Client} api @param {Group} group */
export function askReset(api, { name, partitions }) {
  const topics = [...new Set(partitions.map(({ topic }) => topic))];
  const scopes = [
    { label: 'all of them', covers: partitions },
    ...(topics.length > 1 ? topics.map((label) => ({ label, covers: partitions.filter(({ topic }) => topic === label) })) : []),
    ...partitions.map((one) => ({ label: `${one.topic} · ${one.partition}`, covers: [one] })),
  ];
  const fields = [
    field('Partitions', 'scope', { options: scopes.map(({ label }, i) => [String(i), label]) }),
    field('To', 'to', { required: true, also: ['since', 'offset', 'offsets'], placeholder: 'earliest, latest, an offset or a time', hint: timeHint }),
  ];
  ask({ title: `Move the offsets of “${name}”`, text: 'Nothing changes until you have seen the preview.', verb: 'Preview', fields }, async ({ scope, to }) => {
    const { covers } = scopes[Number(scope)];
    /** @type {[{offsets: Offsets}, Group]} */
    const [{ offsets }, now] = await Promise.all([api.post(['groups', name, 'offsets', 'reset'], { ...target(to.trim(), covers), dry_run: true }), api.group(name)]);
    const covered = new Set(covers.map(keyOf));
    preview(api, now, now.partitions.filter((one) => covered.has(keyOf(one))).map((one) => ({ ...one, to: offsets[one.topic][one.partition] })));
  });
}

/** @param {GroupPartition} one */
const keyOf = ({ topic, partition }) => `${topic} · ${partition}`;

/** @param {(GroupPartition & {to: number})[]} moves */
function offsetsOf(moves) {
  const byTopic = [...Map.groupBy(moves, ({ topic }) => topic)];
  return Object.fromEntries(byTopic.map(([topic, all]) => [topic, Object.fromEntries(all.map(({ partition, to }) => [partition, to]))]));
}

/** @param {string} to @param {GroupPartition[]} covers */
function target(to, covers) {
  if (/^\d+$/.test(to)) return { offsets: offsetsOf(covers.map((one) => ({ ...one, to: Number(to) }))) };
  const topics = [...new Set(covers.map(({ topic }) => topic))];
  return ['earliest', 'latest'].includes(to) ? { topics, to } : { topics, since: pastTime('to', to) };
}

/** @param {Client} api @param {Group} group @param {(GroupPartition & {to: number})[]} moves */
function preview(api, { name, members }, moves) {
  const skipped = sum(moves.map(({ next, to }) => Math.max(0, to - next)));
  const repeated = sum(moves.map(({ next, to }) => Math.max(0, next - to)));
  const text = [
    h('p', `It will skip ${count(skipped, 'offset')}, and read ${number(repeated)} again.`),
    members.length > 0 && h('p.notice.warning', `The group has ${count(members.length, 'member')}. Stop them first, or the broker will refuse.`),
    h('div.bounded', table(moves, keyOf, [
      { title: 'Partition', class: 'fill', cell: keyOf },
      { title: 'Now', class: 'number', cell: ({ next }) => next },
      { title: 'Then', class: 'number', cell: ({ to }) => to },
      { title: 'Change', class: 'number', cell: ({ next, to }) => (to === next ? nothing() : to > next ? `skips ${number(to - next)}` : `repeats ${number(next - to)}`) },
    ])),
  ];
  ask({ title: `Move the offsets of “${name}”?`, text, verb: 'Move them', tone: skipped ? 'danger' : 'accent', wide: true }, async () => {
    const now = await api.group(name);
    if (now.members.length > 0) throw mistake('', `The group still has ${count(now.members.length, 'member')}, so nothing was moved. Stop them first.`);
    const moved = new Map(now.partitions.map((one) => [keyOf(one), one.next]));
    if (moves.some((one) => moved.get(keyOf(one)) !== one.next)) throw mistake('', 'The group has read on since this preview. Cancel, and make another.');
    await api.post(['groups', name, 'offsets', 'reset'], { offsets: offsetsOf(moves) });
    toast('The offsets are moved.');
  });
}
