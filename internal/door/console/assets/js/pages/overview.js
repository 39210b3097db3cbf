// How the broker is doing, and what needs a person.

import { component, h } from '../dom.js';
import { capital, count, number, size, span } from '../format.js';
import { useLive } from '../live.js';
import { badge, bar, card, facts, heading, items } from '../parts/card.js';
import { empty } from '../parts/empty.js';
import { historyCharts } from '../parts/history.js';
import { stateTiles } from '../parts/states.js';
import { trouble } from '../parts/trouble.js';
import { link } from '../place.js';
import { noQueues } from './queues.js';

export const overviewPage = component((/** @type {Page} */ page) => {
  const { data: status, problem } = useLive((api) => api.status(), []);
  const scope = useScope(page);
  if (!status) return [heading({ title: 'Overview' }), trouble(problem)];
  const { server } = status;
  const about = [count(status.queues, 'queue'), count(status.consumers, 'consumer')];
  if (server) about.push(`${scope.up} ${span((Date.parse(status.time) - Date.parse(server.started)) / 1000)}`);
  return [
    heading({ title: 'Overview', about: about.join(' · ') }, server?.memory && badge('warning', 'In memory: nothing is saved')),
    status.queues === 0 && page.may('consume') && h('section.card', noQueues(page)),
    stateTiles(status.counts),
    server ? historyCharts({ title: scope.history, beside: storage(status, server, scope) })
      : (page.may('consume') || page.may('use_group')) && historyCharts({ title: 'History of your queues and groups', sum: true, beside: allowance(status) }),
    h('div.summary', attention(status, page),
      largest('Pinning the most bytes', 'queues', status.largest_queues, page.may('consume')),
      largest('Largest topics', 'topics', status.largest_topics, page.may('read_topic'))),
  ];
});

/**
 * useScope words what the figures cover. The history is that of the namespace's shard, and the server's are over all shards of the node that leads it.
 * @param {Page} page
 * @returns {{history: string, up: string, where: string, shard?: Shard}}
 */
function useScope({ may, namespace }) {
  const { data: cluster } = useLive(async (api) => (may('monitor') ? api.cluster() : undefined), [], 15_000);
  if (!cluster) return { history: 'History', up: 'up', where: '' };
  if (cluster.shards.every(({ id }) => id === 0)) return { history: 'History of all namespaces', up: 'up', where: cluster.leader && `on node ${cluster.leader}` };
  const shard = cluster.shards.find((one) => one.namespace === namespace) ?? cluster.shards[0];
  const { id, leader } = shard;
  return {
    history: id === 0 ? 'History of all namespaces in shard 0' : 'History of this namespace',
    up: leader ? `node ${leader} up` : 'up', where: `of all shards${leader && ` on node ${leader}`}`, shard,
  };
}

/** @param {Status} status @param {ServerStatus} server @param {ReturnType<useScope>} scope */
function storage(status, server, { where, shard }) {
  const stored = server.log_bytes + server.journal_bytes + server.state_bytes;
  return card(server.memory ? 'Storage' : 'Disk', where, h('div.inset.stack',
    h('div.figure.active', h('span.dot', 'Stored'), h('strong', size(stored))),
    !server.memory && bar([['active', stored]], stored + server.free_bytes),
    facts([
      ['Logs', size(server.log_bytes)],
      ['Journal and state', server.memory ? undefined : size(server.journal_bytes + server.state_bytes)],
      ['Free on the disk', server.memory ? undefined : size(server.free_bytes)],
      [`Shard ${shard?.id}`, shard && size(shard.bytes)],
      ['Pinned here', size(status.pinned_bytes)],
      ['Connections', number(server.connections)],
    ])));
}

/** allowance is what a user sees in place of the disk: what its queues pin, and the quotas that it is held to. @param {Status} status */
function allowance({ pinned_bytes: pinned, quotas, user_quotas: own }) {
  /** @param {string} whose @param {QuotaStatus} [bounds] */
  const rows = (whose, bounds) => (bounds ? [
    [`${whose} bytes`, bounds.stored_bytes && `${size(bounds.used.stored_bytes)} of ${size(Number(bounds.stored_bytes))}`],
    [`${whose} queues`, bounds.queues && `${number(bounds.used.queues)} of ${number(bounds.queues)}`],
    [`${whose} connections`, bounds.connections && `${number(bounds.used.connections)} of ${number(bounds.connections)}`],
    [`${whose} publish rate`, bounds.publish_rate],
  ] : []);
  return card('Storage and quotas', '', h('div.inset.stack',
    h('div.figure.active', h('span.dot', 'Pinned by your queues'), h('strong', size(pinned))),
    own || quotas ? facts([...rows('Your', own), ...rows('Namespace’s', quotas)]) : h('p.muted', 'No quota applies to you here.')));
}

/** @type {Partial<Record<string, {tone: string, label: string, state?: State}>>} */
const concerns = {
  damage: { tone: 'danger', label: 'damage' },
  disk: { tone: 'danger', label: 'disk' },
  full: { tone: 'danger', label: 'nearly full' },
  unreachable: { tone: 'danger', label: 'shard away' },
  abandoned: { tone: 'warning', label: 'abandoned', state: 'pending' },
  missed: { tone: 'danger', label: 'missed' },
  failed: { tone: 'danger', label: 'failed', state: 'failed' },
  down: { tone: 'warning', label: 'endpoint down', state: 'pending' },
  stuck: { tone: 'warning', label: 'stuck', state: 'active' },
  overdue: { tone: 'warning', label: 'overdue', state: 'delayed' },
  paused: { tone: 'warning', label: 'paused', state: 'pending' },
  unconsumed: { tone: 'warning', label: 'no consumer', state: 'pending' },
  refused: { tone: 'warning', label: 'refused' },
  behind: { tone: 'warning', label: 'behind', state: 'pending' },
};

/** A monitor is told of things that it may not open. @param {Status} status @param {Page} page */
function attention(status, { may }) {
  /** @param {Concern} concern */
  const item = ({ kind, queue, group, schedule, detail }) => {
    const { tone, label, state } = concerns[kind] ?? { tone: 'warning', label: kind };
    const name = group ?? schedule ?? queue;
    const href = group ? may('use_group') && link(['groups', group])
      : schedule ? (may('publish') || may('manage_queue')) && link(['schedules', schedule])
        : queue && may('consume') && link(['queues', queue], { state });
    return { key: `${kind} ${name}`, label: badge(tone, label), title: href ? h('a', { href }, name) : (name ?? (kind === 'unreachable' ? 'This namespace' : 'The data folder')), text: capital(detail) };
  };
  const allClear = status.server ? 'No message has failed, and no queue is stuck or nearly full.' : 'This covers only the queues and groups that your role may use.';
  if (status.concerns === 0) return h('section.card', empty('check', 'Nothing needs attention', allClear));
  const shown = status.attention.length;
  return card('Needs attention', shown < status.concerns ? `the first ${shown} of ${number(status.concerns)}` : '', items(status.attention.map(item)));
}

/** @param {string} title @param {string} section @param {Usage[]} usages @param {boolean} opens */
function largest(title, section, usages, opens) {
  /** @param {Usage} usage */
  const entry = ({ name, bytes, messages }) =>
    h('li', { key: name, title: count(messages, 'message') },
      h('div', h('a', { href: opens && link([section, name]) }, name), h('span.muted.number', size(bytes))),
      bar([[section === 'queues' ? 'scheduled' : 'active', bytes]], usages[0].bytes));
  return card(title, '', h('div.inset', usages.length ? h('ol.ranking', usages.slice(0, 5).map(entry)) : h('p.muted', 'Nothing so far.')));
}
