// How the broker is doing, and what needs a person.

import { get } from '../api.js';
import { h } from '../dom.js';
import { capital, count, number, rate, size, span } from '../format.js';
import { live } from '../live.js';
import { badge, bar, card, heading, items } from '../parts/card.js';
import { chart } from '../parts/chart.js';
import { empty } from '../parts/empty.js';
import { stateTiles, unfinished } from '../parts/states.js';
import { link } from '../place.js';
import { noQueues } from './queues.js';

const kept = 5 * 60_000;
const longestGap = 30_000;

// The broker keeps no history, so the charts show what this tab has seen.
const histories = new Map();

function record(status) {
  const time = Date.parse(status.time);
  const old = histories.get(status.namespace) ?? [];
  const samples = time - old.at(-1)?.time < longestGap ? old.filter((sample) => sample.time > time - kept && sample.time < time) : [];
  const base = samples.at(-3) ?? samples[0]; // a few seconds back, for a calmer line
  const perSecond = (total) => base && Math.max(0, (1000 * (total(status) - total(base.status))) / (time - base.time));
  samples.push({
    time, status,
    arriving: perSecond((s) => s.server?.published ?? s.counts.total_received),
    completing: perSecond((s) => s.counts.total_completed),
  });
  histories.set(status.namespace, samples);
  return samples;
}

export function overviewPage(page) {
  return live(page, async () => {
    const status = await get(['status']);
    const { server } = status;
    const about = [count(status.queues, 'queue'), count(status.consumers, 'consumer')];
    if (server) about.push(`up ${span((Date.parse(status.time) - Date.parse(server.started)) / 1000)}`);
    return [
      heading({ title: 'Overview', about: about.join(' · ') }, server?.memory && badge('warning', 'In memory: nothing is saved')),
      status.queues === 0 && h('section.card', noQueues()),
      h('div.thirds', charts(record(status), server)),
      stateTiles(status.counts),
      h('div.summary', attention(status),
        largest('Pinning the most bytes', 'queues', status.largest_queues),
        largest('Largest topics', 'topics', status.largest_topics)),
    ];
  }, 1000);
}

function charts(samples, server) {
  const stored = ({ status }) => status.server && status.server.log_bytes + status.server.journal_bytes + status.server.state_bytes;
  return [
    chart({ title: 'Throughput', samples, format: rate, series: [
      { name: server ? 'Published, all namespaces' : 'Received', tone: 'accent', of: (sample) => sample.arriving },
      { name: 'Completed', tone: 'completed', of: (sample) => sample.completing },
    ] }),
    chart({ title: 'Backlog', samples, format: number, series: [
      { name: 'Unfinished', tone: 'pending', of: ({ status }) => unfinished(status.counts) },
      { name: 'Failed', tone: 'failed', of: ({ status }) => status.counts.failed },
    ] }),
    chart({ title: server && !server.memory ? 'Disk' : 'Storage', aside: server && !server.memory ? `${size(server.free_bytes)} free` : '',
      samples, format: size, base: 1024, series: [
        server && { name: 'Stored', tone: 'active', of: stored },
        { name: 'Pinned by queues', tone: 'scheduled', of: ({ status }) => status.pinned_bytes },
      ].filter(Boolean) }),
  ];
}

const concerns = {
  damage: { tone: 'danger', label: 'damage' },
  disk: { tone: 'danger', label: 'disk' },
  full: { tone: 'danger', label: 'nearly full' },
  abandoned: { tone: 'warning', label: 'abandoned', state: 'pending' },
  missed: { tone: 'danger', label: 'missed' },
  failed: { tone: 'danger', label: 'failed', state: 'failed' },
  down: { tone: 'warning', label: 'endpoint down', state: 'pending' },
  stuck: { tone: 'warning', label: 'stuck', state: 'active' },
  overdue: { tone: 'warning', label: 'overdue', state: 'delayed' },
  paused: { tone: 'warning', label: 'paused', state: 'pending' },
  unconsumed: { tone: 'warning', label: 'no consumer', state: 'pending' },
  refused: { tone: 'warning', label: 'schedule refused' },
  behind: { tone: 'warning', label: 'behind', state: 'pending' },
};

function attention(status) {
  const item = ({ kind, queue, group, schedule, detail }) => {
    const { tone, label, state } = concerns[kind];
    const href = group ? link(['groups', group]) : queue && link(['queues', queue], { state });
    const title = href ? h('a', { href }, group ?? queue) : schedule ?? 'The data folder';
    return { label: badge(tone, label), title, text: capital(detail) };
  };
  if (status.concerns > 0) {
    const shown = status.attention.length;
    return card('Needs attention', shown < status.concerns ? `the first ${shown} of ${number(status.concerns)}` : '', items(status.attention.map(item)));
  }
  return h('section.card', empty('check', 'Nothing needs attention', 'No message has failed, and no queue is stuck or nearly full.'));
}

function largest(title, section, usages) {
  const entry = ({ name, bytes, messages }) =>
    h('li', { title: count(messages, 'message') },
      h('div', h('a', { href: link([section, name]) }, name), h('span.muted.number', size(bytes))),
      bar([[section === 'queues' ? 'scheduled' : 'active', bytes]], usages[0].bytes));
  return card(title, '', h('div.inset', usages.length ? h('ol.ranking', usages.slice(0, 5).map(entry)) : h('p.muted', 'Nothing so far.')));
}
