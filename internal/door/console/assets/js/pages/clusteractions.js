// What an admin does to nodes and shards. Each call returns once the cluster has the plan, and the page shows the rest.

import { h } from '../dom.js';
import { capital, count, size, sum } from '../format.js';
import { ask, confirm } from '../parts/dialog.js';
import { field, wholeNumber } from '../parts/form.js';
import { toast } from '../parts/notices.js';
import { nodesOf, route, shardName } from '../parts/placement.js';
import { table } from '../parts/table.js';
import { mistake } from '../problem.js';

const mostPreviewed = 200;
const replicasHint = 'Three survive the loss of one node, and five that of two.';

/** @param {Client} api @param {string} id @param {boolean} placed */
export const askTransfer = (api, id, placed) => ask({
  title: `Make ${id} the leader${placed ? ' of shard 0' : ''}?`, verb: 'Transfer',
  text: `${placed ? 'The connection of each of that shard’s clients' : 'Every client’s connection'} is closed, and it must connect again. Nothing that was acknowledged is lost.`,
}, async () => {
  await api.post(['cluster', 'transfer-leader'], { node: id });
  toast(`Node ${id} takes the lead.`);
});

/** @param {Client} api @param {string} id @param {Shard[]} held */
export const askDrain = (api, id, held) => ask({
  title: `Drain ${id}?`, verb: 'Drain',
  text: `It gives its ${count(held.length, 'replica')} to the other nodes, which copy ${size(sum(held.map(({ bytes }) => bytes)))}, and it gets no new ones. It can then be removed.`,
}, async () => {
  await api.post(['cluster', 'nodes', id, 'drain']);
  toast(`Node ${id} is draining.`);
});

/** @param {Client} api @param {Member} member */
export const askEndDrain = (api, { id, address }) =>
  ask({ title: `End the drain of ${id}?`, text: 'It is given its share of the shards again.', verb: 'End the drain' }, () => api.put(['cluster', 'nodes', id], { address }));

/** The node with the fewest replicas is offered first. @param {Client} api @param {Shard} shard @param {Member[]} members */
export function askMove(api, shard, members) {
  const free = members.filter(({ id, problem, draining }) => !problem && !draining && !nodesOf(shard).includes(id)).sort((a, b) => a.replicas - b.replicas);
  if (free.length === 0) throw mistake('', `No node can take a replica of shard ${shard.id}: each has one, is draining or cannot be reached. Add a node first.`);
  /** @param {Member} member */
  const option = ({ id, zone, replicas, free_bytes: room, problem }) =>
    [id, [id, zone, problem ? 'unreachable' : `${count(replicas, 'replica')}, ${size(room)} free`].filter(Boolean).join(' · ')];
  ask({
    title: `Move a replica of ${shardName(shard.id, shard.namespace)}`, verb: 'Move',
    text: `The new replica copies ${size(shard.bytes)} before the old one goes. The shard is then pinned: balancing leaves it alone until the next Rebalance.`,
    fields: [field('From', 'from', { options: members.filter(({ id }) => shard.replicas.includes(id)).map(option) }), field('To', 'to', { options: free.map(option) })],
  }, async ({ from, to }) => {
    await api.post(['cluster', 'shards', String(shard.id), 'move'], { from, to });
    toast(`Shard ${shard.id} is moving from ${from} to ${to}.`);
  });
}

/** @param {Client} api @param {Shard} shard */
export const askReplicas = (api, { id, namespace, wanted_replicas: wanted, replicas: nodes }) => ask({
  title: `Replicas of ${shardName(id, namespace)}`, verb: 'Save', text: 'The cluster adds or removes replicas until the shard has so many.',
  fields: field('Replicas', 'replicas', { required: true, value: String(wanted || nodes.length), hint: replicasHint }),
}, async (typed) => {
  const replicas = wholeNumber('replicas', typed.replicas);
  const losesSafety = replicas > 0 && replicas < Math.min(nodes.length, 3);
  if (losesSafety && !(await confirm({
    title: `Keep only ${count(replicas, 'replica')} of ${shardName(id, namespace)}?`, verb: 'Drop the others',
    text: replicas === 1 ? 'It then stops while its node is down, and its data is lost with that node’s disk.' : 'It then stops while either of its nodes is down.',
  }))) return false;
  await api.put(['cluster', 'shards', String(id)], { replicas });
  return toast(`Shard ${id} is to have ${count(replicas, 'replica')}.`);
});

/** @param {Client} api @param {number} pinned How many shards are. */
export async function askRebalance(api, pinned) {
  /** @type {{moves: Move[]}} */
  const { moves } = await api.post(['cluster', 'rebalance'], { dry_run: true });
  if (moves.length === 0 && pinned === 0) return toast('The nodes are even: no replica needs to move.');
  const copied = sum(moves.filter(({ to }) => to).map(({ bytes }) => bytes));
  return ask({
    title: 'Rebalance the cluster?', verb: 'Rebalance', wide: moves.length > 0,
    text: [
      h('p', moves.length ? `As things stand, it makes ${count(moves.length, 'move')} and copies ${size(copied)}.` : 'No replica needs to move.',
        pinned > 0 && ` It unpins ${count(pinned, 'shard')} that someone has moved by hand.`),
      moves.length > 0 && h('div.card', h('div.bounded', { tabindex: 0, role: 'group', 'aria-label': 'The moves' }, table(moves.slice(0, mostPreviewed), (move) => `${move.shard} ${route(move)}`, [
        { title: 'Shard', class: 'fill', cell: (move) => capital(shardName(move.shard, move.namespace)) },
        { title: 'Move', cell: route },
        { title: 'Size', class: 'number', cell: ({ bytes }) => size(bytes) },
      ])), moves.length > mostPreviewed && h('footer', `The first ${mostPreviewed}`)),
    ],
  }, async () => {
    /** @type {{moves: Move[]}} */
    const plan = await api.post(['cluster', 'rebalance'], {});
    toast(`Planned ${count(plan.moves.length, 'move')}.`);
  });
}

/** @param {Client} api */
export const askNewNamespace = (api) => ask({
  title: 'New namespace', verb: 'Create',
  fields: [
    field('Name', 'name', { required: true, also: ['namespace'] }),
    field('Kept in', 'shards', { options: [['1', 'a shard of its own'], ['0', 'shard 0, with the others'], ['wide', 'several shards']], hint: 'In a shard of its own, it waits for no other namespace. Over several, each topic and queue is spread. This cannot be changed.' }),
    field('Shards', 'width', { placeholder: 'only for several shards', also: ['shards'] }),
    field('Replicas', 'replicas', { placeholder: '3, or all nodes if there are fewer', hint: `${replicasHint} A broker that runs alone only remembers this.` }),
  ],
}, async ({ name, shards, ...typed }) => {
  const replicas = wholeNumber('replicas', typed.replicas);
  if (typed.replicas.trim() && (shards === '0' || replicas === 0)) throw mistake('replicas', shards === '0' ? 'This is for a shard of its own: leave it empty.' : 'A shard needs at least one.');
  const width = wholeNumber('width', typed.width);
  if (shards === 'wide' ? !width || width < 2 : typed.width.trim()) throw mistake('width', shards === 'wide' ? 'Give 2 or more.' : 'This is for several shards: leave it empty.');
  const { shard_ids: ids } = /** @type {Namespace} */ (await api.create(['ns', name], { shards: shards === 'wide' ? width : Number(shards), replicas }));
  toast(`Created “${name}” in ${ids.length > 1 ? 'shards' : 'shard'} ${ids.join(', ')}.`);
});
