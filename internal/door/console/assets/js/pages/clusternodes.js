// The table of nodes. Where there are shards, it has a mark for each that a node keeps.

import { h } from '../dom.js';
import { capital, number, size } from '../format.js';
import { action } from '../parts/action.js';
import { badge, card } from '../parts/card.js';
import { field, form } from '../parts/form.js';
import { nodesOf, shardName } from '../parts/placement.js';
import { amount, nothing, table } from '../parts/table.js';
import { narrow, remember } from '../place.js';
import { askDrain, askEndDrain, askTransfer } from './clusteractions.js';

const limit = 8;
/** With more on any node, the marks have no numbers. */
const mostNumbered = 12;

/** @type {Values} */
const tones = { leader: 'accent', follower: 'good', learner: 'warning' };

/** @param {(member: Member) => Child} cell @returns {(member: Member) => Child} */
const ifUp = (cell) => (member) => (member.problem ? nothing() : cell(member));

/** @param {Member} member */
const standing = ({ problem, role }) => (problem ? badge('danger', 'unreachable') : badge(tones[role], role));

/** @param {Cluster} cluster @param {Member} member @param {boolean} placed */
const lead = ({ leader, shards }, { id, role, problem, draining }, placed) =>
  leader && role === 'follower' && !problem && !draining && (!placed || shards[0]?.replicas.includes(id))
  && action('Lead…', (api) => askTransfer(api, id, placed), { about: `Make ${id} the leader` });

/** @param {Cluster} cluster */
const idFooter = ({ id }) => h('span', 'Cluster ', h('span.mono', id));

/** plainNodes is for a cluster in which every node has everything. @param {Cluster} cluster @param {boolean} administers */
export const plainNodes = (cluster, administers) =>
  h('section.card', table(cluster.members, ({ id }) => id, [
    { title: 'Node', class: 'fill', cell: ({ id, address }) => [id, id === cluster.node && h('span.muted', ' (this one)'), h('small.mono', address)] },
    { title: 'Role', cell: standing },
    { title: 'Applied', class: 'number', cell: ifUp((member) => member.applied.toLocaleString('en')) },
    { title: 'Lag', class: 'number', cell: ifUp((member) => amount(member.lag)) },
    { title: 'Version', class: 'muted', cell: ifUp((member) => member.version) },
    { title: '', class: 'number', cell: (member) => administers && lead(cluster, member, false) },
  ]), h('footer', idFooter(cluster)));

/** @param {Shard} shard @param {string} node @param {boolean} numbered */
function mark({ id, namespace, leader, bytes, moves, problem }, node, numbered) {
  const moving = moves.some(({ from, to }) => from === node || to === node);
  return h('span.mark', {
    key: id, class: `${problem ? 'danger' : moving ? 'warning' : 'accent'}${leader === node ? ' leads' : ''}`,
    title: `${capital(shardName(id, namespace))}, ${size(bytes)}${leader === node ? ', led here' : ''}${moving ? ', moving' : ''}`,
  }, numbered && id);
}

const legend = () => h('span.row', [['accent leads', 'leads'], ['accent', 'keeps'], ['warning', 'moving'], ['danger', 'has a problem']]
  .map(([tone, meaning]) => h('span', h('span.mark', { class: tone }), ' ', meaning)));

/** placedNodes goes by zones, but for those that need a look if there are several pages. Choosing a node narrows the list of shards to its own. @param {Cluster} cluster @param {Partial<Values>} query @param {boolean} administers */
export function placedNodes(cluster, query, administers) {
  const held = new Map(cluster.members.map(({ id }) => [id, /** @type {Shard[]} */ ([])]));
  for (const shard of cluster.shards) nodesOf(shard).forEach((id) => held.get(id)?.push(shard));
  /** @param {string} id */
  const on = (id) => held.get(id) ?? [];
  const numbered = [...held.values()].every((shards) => shards.length <= mostNumbered);
  /** @param {Member} member */
  const urgency = ({ problem, warning, draining }) => (cluster.members.length <= limit ? 0 : problem ? 2 : Number(Boolean(warning) || draining));
  const text = (query.nodes ?? '').toLowerCase();
  const found = cluster.members.filter(({ id, zone }) => id.toLowerCase().includes(text) || zone.toLowerCase().includes(text))
    .sort((a, b) => urgency(b) - urgency(a) || a.zone.localeCompare(b.zone) || a.id.localeCompare(b.id, 'en', { numeric: true }));
  // The address's "page" is that of the shards.
  const pages = Math.max(1, Math.ceil(found.length / limit));
  const page = Math.min(Math.max(1, Math.floor(Number(query.nodepage)) || 1), pages);
  /** @param {string} label @param {number} to */
  const turn = (label, to) => {
    const enabled = to >= 1 && to <= pages;
    return h('button', { 'aria-label': `${label} nodes`, 'aria-disabled': !enabled, 'data-repeats': true, onclick: () => enabled && remember({ nodepage: to }) }, label);
  };
  const finder = h('div.finder', form({
    inline: true, eager: true, submit: ({ nodes }) => remember({ nodes, nodepage: undefined }),
    fields: field('Find nodes', 'nodes', { type: 'search', placeholder: 'Name or zone', value: query.nodes }),
  }));
  /** @param {string} id */
  const choose = (id) => {
    narrow({ node: id === query.node ? undefined : id });
    document.getElementById('shards')?.scrollIntoView({ block: 'nearest' });
  };
  /** @param {Member} member */
  const name = ({ id, zone, address, version, lag, problem }) => [
    h('button.link', { 'aria-label': `Show the shards of ${id}`, 'aria-pressed': id === query.node, onclick: () => choose(id) }, id, id === cluster.node && h('span.muted', ' (this one)')),
    h('small', { title: `${address}${problem ? '' : ` · version ${version} · lag ${lag}`}` }, zone ? `zone ${zone}` : address),
  ];
  /** @param {Member} member */
  const actions = (member) => administers && cluster.leader && h('div.actions', lead(cluster, member, true), member.draining
    ? action('End drain…', (api) => askEndDrain(api, member), { about: `End the drain of ${member.id}` })
    : action('Drain…', (api) => askDrain(api, member.id, on(member.id)), { about: `Drain ${member.id}` }));
  return h('div', { id: 'nodes' }, card('Nodes', (cluster.members.length > limit || text !== '') && finder,
    found.length === 0 ? h('p.inset.muted', 'No node matches.') : table(found.slice((page - 1) * limit, page * limit), ({ id }) => id, [
      { title: 'Node', cell: name },
      { title: 'State', cell: (member) => h('div.states', (member.problem || member.role === 'learner') ? standing(member) : !member.draining && badge('good', 'up'), member.draining && badge('warning', on(member.id).length ? 'draining' : 'drained')) },
      { title: 'Shards', class: 'fill', cell: ({ id }) => h('div.marks', { 'aria-hidden': !numbered }, on(id).map((shard) => mark(shard, id, numbered))) },
      { title: 'Keeps', class: 'number', cell: ({ id }) => amount(on(id).filter(({ replicas }) => replicas.includes(id)).length) },
      { title: 'Leads', class: 'number', cell: ifUp(({ leaders }) => amount(leaders)) },
      { title: 'Data', class: 'number', cell: ifUp(({ bytes }) => size(bytes)) },
      { title: 'Free', class: 'number', cell: ifUp(({ free_bytes: free }) => size(free)) },
      { title: '', class: 'number', cell: actions },
    ]),
    pages > 1 && h('footer', `Page ${page} of ${pages} · ${number(found.length)} in all`, h('div.row', turn('Previous', page - 1), turn('Next', page + 1))),
    h('footer', legend(), idFooter(cluster))));
}
