// The nodes, as the one that serves this page sees them. It needs no leader.

import { component, h } from '../dom.js';
import { number } from '../format.js';
import { useLive } from '../live.js';
import { action } from '../parts/action.js';
import { badge, heading, tiles } from '../parts/card.js';
import { commandLine } from '../parts/command.js';
import { ask } from '../parts/dialog.js';
import { empty } from '../parts/empty.js';
import { toast } from '../parts/notices.js';
import { amount, nothing, table } from '../parts/table.js';
import { trouble } from '../parts/trouble.js';

/** @type {Values} */
const tones = { leader: 'accent', follower: 'good', learner: 'warning' };

const alone = () =>
  empty('cluster', 'This broker runs alone', 'Three nodes lose nothing when one machine fails. Start each like this, with its own id. Between machines, they also need --raft-cert, --raft-key and --raft-ca.',
    commandLine('fanlog serve --node a --raft A:7000 --peers a=A:7000,b=B:7000,c=C:7000'));

/** health counts the nodes that vote, and how many more of them may fail. @param {Cluster} cluster */
function health({ leader, members }) {
  const voters = members.filter((member) => member.role !== 'learner');
  const up = voters.filter((member) => !member.problem).length;
  const majority = Math.floor(voters.length / 2) + 1;
  return { voters: voters.length, up, majority, spare: leader ? Math.max(up - majority, 0) : 0 };
}

/** @param {Cluster} cluster @param {ReturnType<health>} figures */
function warning({ node, leader, members }, { voters, up, majority, spare }) {
  if (!members.length) return h('p.notice.warning', `Node ${node} is in no cluster yet. Start its peers, or admit it with “fanlog cluster add” at a member.`);
  if (!leader) {
    return h('p.notice.danger', up < majority
      ? `There is no leader, so this node refuses clients. It reaches ${up} of the ${voters} nodes that vote, and an election needs ${majority}. Bring the others back.`
      : 'There is no leader, so this node refuses clients. Enough nodes answer for an election.');
  }
  return up < voters && spare === 0 && h('p.notice.warning', 'If one more node fails, the cluster stops serving.');
}

/** @param {Client} api @param {string} id */
const askTransfer = (api, id) =>
  ask({ title: `Make ${id} the leader?`, text: 'Every client’s connection is closed, and it must connect again. Nothing that was acknowledged is lost.', verb: 'Transfer' }, async () => {
    await api.post(['cluster', 'transfer-leader'], { node: id });
    toast(`Node ${id} takes the lead.`);
  });

/** @param {(member: Member) => Child} cell @returns {(member: Member) => Child} */
const ifUp = (cell) => (member) => (member.problem ? nothing() : cell(member));

/** @param {Cluster} cluster @param {boolean} administers @returns {Column<Member>[]} */
const columns = ({ node, leader }, administers) => [
  { title: 'Node', class: 'fill', cell: (member) => [member.id, member.id === node && h('span.muted', ' (this one)'), h('small.mono', member.address)] },
  { title: 'Role', cell: (member) => (member.problem ? badge('danger', 'unreachable') : badge(tones[member.role], member.role)) },
  { title: 'Applied', class: 'number', cell: ifUp((member) => member.applied.toLocaleString('en')) },
  { title: 'Lag', class: 'number', cell: ifUp((member) => amount(member.lag)) },
  { title: 'Version', class: 'muted', cell: ifUp((member) => member.version) },
  { title: '', class: 'number', cell: ({ id, role, problem }) => administers && leader && role === 'follower' && !problem && action('Lead…', (api) => askTransfer(api, id), { about: `Make ${id} the leader` }) },
];

/** @param {Cluster} status @param {boolean} administers */
function nodes(status, administers) {
  const figures = health(status);
  return [
    warning(status, figures),
    status.members.length > 0 && [
      tiles([['Leader', status.leader || 'none'], ['Voters up', `${figures.up} of ${figures.voters}`], ['Can still lose', number(figures.spare)]]),
      h('section.card', table(status.members, ({ id }) => id, columns(status, administers)), h('footer', h('span', 'Cluster ', h('span.mono', status.id)))),
    ],
    status.members.map(({ id, problem }) => problem && h('p.notice.danger', `Node ${id} cannot be reached: ${problem}`)),
    status.members.map(({ id, warning }) => warning && h('p.notice.warning', `Node ${id}: ${warning}`)),
  ];
}

export const clusterPage = component((/** @type {Page} */ { may }) => {
  const { data, problem } = useLive((api) => api.cluster(), [], 1000);
  return [
    heading({ title: 'Cluster', about: 'The nodes that keep the data. Lag counts the changes that one has yet to apply.' }),
    !data ? trouble(problem) : data.node ? nodes(data, may('administer')) : h('section.card', alone()),
  ];
});
