// What the cluster's status says of where the shards are.

/** isPlaced is false while there is only shard 0, on every node that has caught up, and no node is set apart. @param {Cluster} cluster */
export const isPlaced = ({ members, shards }) =>
  members.some(({ zone, draining }) => zone || draining)
  || shards.some(({ id, replicas }) => id !== 0 || members.some((member) => member.role !== 'learner' && !replicas.includes(member.id)));

/** nodesOf names those that keep a shard, and those that it is moving to or from. @param {Shard} shard */
export const nodesOf = ({ replicas, moves }) => [...new Set([...replicas, ...moves.flatMap(({ from, to }) => [from, to])])].filter(Boolean);

/** @param {number} id @param {string} namespace */
export const shardName = (id, namespace) => (namespace ? `shard ${id} (${namespace})` : `shard ${id}`);

/** @param {Move} move */
export const route = ({ from, to }) => (from && to ? `${from} → ${to}` : to ? `a new replica on ${to}` : `a replica leaves ${from}`);

/** progress is in whole percent. @param {Move} move */
export const progress = ({ copied_bytes: copied, bytes }) => (bytes ? Math.min(100, Math.floor((100 * copied) / bytes)) : 0);
