// The nodes and the shards, as the node that serves this page sees them. It needs no leader.

import { component, h } from '../dom.js';
import { count, number, sentence, size, sum } from '../format.js';
import { useLive } from '../live.js';
import { action, primary } from '../parts/action.js';
import { heading, tiles } from '../parts/card.js';
import { commandLine } from '../parts/command.js';
import { empty } from '../parts/empty.js';
import { isPlaced, shardName } from '../parts/placement.js';
import { trouble } from '../parts/trouble.js';
import { narrow } from '../place.js';
import { askNewNamespace, askRebalance } from './clusteractions.js';
import { placedNodes, plainNodes } from './clusternodes.js';
import { movesCard, shardsCard } from './clustershards.js';

/** So many notices are shown of each kind. */
const mostNotices = 3;

const alone = () => h('section.card',
  empty('cluster', 'This broker runs alone', 'Three nodes lose nothing when one machine fails. Start each like this, with its own id. Between machines, they also need --raft-cert, --raft-key and --raft-ca.',
    commandLine('fanlog serve --node a --raft A:7000 --peers a=A:7000,b=B:7000,c=C:7000')));

/** health counts the nodes that vote in shard 0, and how many more of them may fail. @param {Cluster} cluster */
function health(cluster) {
  const root = isPlaced(cluster) ? cluster.shards[0] : undefined;
  const voters = cluster.members.filter(({ id, role }) => root?.replicas.includes(id) ?? role !== 'learner');
  const up = voters.filter((member) => !member.problem).length;
  const majority = Math.floor(voters.length / 2) + 1;
  return { voters: voters.length, up, majority, spare: cluster.leader ? Math.max(up - majority, 0) : 0 };
}

/** @param {Cluster} cluster */
function warning(cluster) {
  const [{ voters, up, majority, spare }, placed] = [health(cluster), isPlaced(cluster)];
  if (!cluster.leader) {
    return h('p.notice.danger',
      placed ? 'Shard 0 has no leader, so its namespaces are not served, and accounts, namespaces and nodes cannot be changed. ' : 'There is no leader, so this node refuses clients. ',
      up < majority ? `${placed ? 'This node' : 'It'} reaches ${up} of the ${voters} nodes that vote, and an election needs ${majority}. Bring the others back.` : 'Enough nodes answer for an election.');
  }
  return up < voters && spare === 0 && h('p.notice.warning', placed ? 'If one more of shard 0’s nodes fails, that shard stops serving.' : 'If one more node fails, the cluster stops serving.');
}

/**
 * some shows the first few of a kind in one notice, so that an outage of many does not push the page away.
 * @param {string} tone @param {string[]} texts
 */
function some(tone, texts) {
  const rest = texts.slice(mostNotices);
  return texts.length > 0 && h('div.notice', { class: tone }, texts.slice(0, mostNotices).map((text) => h('p', sentence(text))),
    rest.length > 0 && h('details', h('summary', `${number(rest.length)} more`), h('div.bounded', rest.map((text) => h('p', sentence(text))))));
}

/** @param {Cluster} cluster */
const nodeNotices = ({ members }) => [
  some('danger', members.filter(({ problem }) => problem).map(({ id, problem }) => `Node ${id} cannot be reached: ${problem}`)),
  some('warning', members.filter((member) => member.warning).map((member) => `Node ${member.id}: ${member.warning}`)),
];

/** @param {Cluster} cluster */
function shardNotice({ shards }) {
  const troubled = shards.filter(({ problem }) => problem);
  const show = () => {
    narrow({ show: 'problem', node: undefined, find: undefined });
    document.getElementById('shards')?.scrollIntoView();
  };
  return troubled.length > 0 && h('div.notice.danger',
    troubled.slice(0, mostNotices).map(({ id, namespace, problem }) => h('p', sentence(`${shardName(id, namespace)}: ${problem}`))),
    troubled.length > mostNotices && h('button.link', { onclick: show }, `See all ${count(troubled.length, 'shard')} with a problem`));
}

/** @param {Cluster} cluster @param {Partial<Values>} query @param {boolean} administers */
function content(cluster, query, administers) {
  const { node, leader, members, shards } = cluster;
  if (!node) return [isPlaced(cluster) && [shardNotice(cluster), shardsCard(cluster, query, administers)], alone()];
  if (!members.length) return h('p.notice.warning', `Node ${node} is in no cluster yet. Start its peers, or admit it with “fanlog cluster add” at a member.`);
  if (!isPlaced(cluster)) {
    const { up, voters, spare } = health(cluster);
    return [
      warning(cluster),
      tiles([['Leader', leader || 'none'], ['Voters up', `${up} of ${voters}`], ['Can still lose', number(spare)]]),
      plainNodes(cluster, administers), nodeNotices(cluster),
    ];
  }
  return [
    warning(cluster),
    tiles([
      ['Nodes up', `${members.filter(({ problem }) => !problem).length} of ${members.length}`], ['Shards', number(shards.length)],
      ['Size of one copy', size(sum(shards.map(({ bytes }) => bytes)))], ['Leader of shard 0', leader || 'none'],
    ]),
    nodeNotices(cluster), shardNotice(cluster),
    placedNodes(cluster, query, administers), movesCard(cluster), shardsCard(cluster, query, administers),
  ];
}

export const clusterPage = component((/** @type {Page} */ { may, query }) => {
  const { data, problem } = useLive((api) => api.cluster(), [], 1000);
  const [administers, placed] = [may('administer'), data && isPlaced(data)];
  return [
    heading({ title: 'Cluster', about: placed ? 'The shards, and the nodes that keep them.' : 'The nodes that keep the data. Lag counts the changes that one has yet to apply.' },
      administers && placed && data?.leader && action('Rebalance…', (api) => askRebalance(api, data.shards.filter(({ pinned }) => pinned).length)),
      administers && data && (data.leader || !data.node) && action('New namespace', askNewNamespace, primary)),
    data ? content(data, query, administers) : trouble(problem),
  ];
});
