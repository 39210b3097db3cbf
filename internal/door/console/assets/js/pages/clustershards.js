// The shards, a page at a time, and the moves that are under way.

import { h } from '../dom.js';
import { capital, number, size } from '../format.js';
import { action } from '../parts/action.js';
import { badge, bar, card, choices } from '../parts/card.js';
import { finder, pageNumber, pager } from '../parts/listing.js';
import { nodesOf, progress, route, shardName } from '../parts/placement.js';
import { table } from '../parts/table.js';
import { link, narrow } from '../place.js';
import { askMove, askReplicas } from './clusteractions.js';

const limit = 20;
const mostMoves = 8;
const kinds = [['', 'All'], ['moving', 'Moving'], ['problem', 'With a problem']];

/** @param {Cluster} cluster */
export function movesCard({ shards }) {
  const moves = shards.flatMap((shard) => shard.moves);
  // Those that wait their turn come last.
  const shown = moves.toSorted((a, b) => Number(b.copied_bytes > 0) - Number(a.copied_bytes > 0)).slice(0, mostMoves);
  return moves.length > 0 && card('Moves under way', shown.length < moves.length ? `${shown.length} of ${number(moves.length)}` : '',
    table(shown, (move) => `${move.shard} ${route(move)}`, [
      { title: 'Shard', class: 'fill', cell: (move) => capital(shardName(move.shard, move.namespace)) },
      { title: 'Move', cell: route },
      { title: '', class: 'fill decor', cell: (move) => move.to && bar([['warning', progress(move)]], 100) },
      { title: 'Copied', class: 'number', cell: (move) => move.to && `${progress(move)}% of ${size(move.bytes)}` },
    ]));
}

/** @param {Shard} shard @param {Set<string>} down */
const replicasOf = ({ replicas, leader, wanted_replicas: wanted }, down) => h('div.marks',
  replicas.map((id) => h('span.mark', { class: `${down.has(id) ? 'danger' : 'accent'}${id === leader ? ' leads' : ''}` },
    id, (id === leader || down.has(id)) && h('span.unseen', id === leader ? ' (leader)' : ' (unreachable)'))),
  wanted > 0 && wanted !== replicas.length && h('span.muted', `wants ${wanted}`));

/** @param {Shard} shard */
const stateOf = ({ problem, moves, pinned }) => [
  h('div.states', !problem && moves.length === 0 && badge('good', 'sound'), moves.map((move) => badge('warning', route(move))), pinned && badge('plain', 'pinned')),
  problem && h('span.clamp.toned.danger', { title: problem }, capital(problem)),
];

/** @param {Cluster} cluster @param {Partial<Values>} query @param {boolean} administers */
export function shardsCard({ node: self, leader, members, shards }, { find = '', node, show = '', by = 'id' }, administers) {
  const found = shards.filter((shard) => (String(shard.id) === find || shard.namespace.toLowerCase().includes(find.toLowerCase()))
    && (!node || nodesOf(shard).includes(node)) && (show !== 'moving' || shard.moves.length > 0) && (show !== 'problem' || shard.problem));
  if (by === 'size') found.sort((a, b) => b.bytes - a.bytes);
  const rows = found.slice((pageNumber() - 1) * limit, pageNumber() * limit);
  const down = new Set(members.filter(({ problem }) => problem).map(({ id }) => id));
  /** @param {Shard} shard */
  const actions = (shard) => administers && leader && h('div.actions',
    action('Move…', (api) => askMove(api, shard, members), { about: `Move a replica of shard ${shard.id}` }),
    action('Replicas…', (api) => askReplicas(api, shard), { about: `Set the replicas of shard ${shard.id}` }));
  /** @type {(Column<Shard> | '')[]} */
  const columns = [
    { title: 'Shard', sort: 'id', cell: ({ id }) => id },
    { title: 'Namespace', class: 'fill', cell: ({ namespace }) => (namespace ? h('a', { href: link([], { ns: namespace }), title: namespace }, namespace) : h('span.muted', 'Accounts, and all others')) },
    self && { title: 'Replicas', class: 'fill', cell: (shard) => replicasOf(shard, down) },
    { title: 'Size', class: 'number', sort: 'size', cell: ({ bytes }) => size(bytes) },
    { title: 'State', class: 'fill', cell: stateOf },
    self && { title: '', class: 'number', cell: actions },
  ];
  return h('div', { id: 'shards' }, card(node ? `Shards of ${node}` : 'Shards',
    [node && h('button', { onclick: () => narrow({ node: undefined }) }, 'Of all nodes'), self && choices('Which shards', kinds, show, (chosen) => narrow({ show: chosen })), finder('Find shards', 'Namespace or id')],
    rows.length ? table(rows, ({ id }) => id, columns.filter((column) => column !== ''), by) : h('p.inset.muted', 'No shard matches.'),
    pager({ current: true, shown: rows.length, total: found.length, limit })));
}
