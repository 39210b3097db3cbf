// The nodes, as the one that serves this page sees them. It needs no leader.

import { get, post } from '../api.js';
import { h } from '../dom.js';
import { number } from '../format.js';
import { live } from '../live.js';
import { badge, heading, tiles } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { empty } from '../parts/empty.js';
import { amount, table } from '../parts/table.js';
import { toast } from '../parts/toast.js';

const tones = { leader: 'accent', follower: 'good', learner: 'warning' };

const alone = () =>
  empty('cluster', 'This broker runs alone', 'Three nodes lose nothing when one machine fails. Start each like this, with its own id. Between machines, they also need --raft-cert, --raft-key and --raft-ca.',
    'serve --node a --raft A:7000 --peers a=A:7000,b=B:7000,c=C:7000');

// health counts the nodes that vote, and how many more of them may fail.
function health({ leader, members }) {
  const voters = members.filter((member) => member.role !== 'learner');
  const up = voters.filter((member) => !member.problem).length;
  const majority = Math.floor(voters.length / 2) + 1;
  return { voters: voters.length, up, majority, spare: leader ? Math.max(up - majority, 0) : 0 };
}

function warning({ node, leader, members }, { voters, up, majority, spare }) {
  if (!members.length) return h('p.notice.warning', `Node ${node} is in no cluster yet. Start its peers, or admit it with “fanlog cluster add” at a member.`);
  if (!leader) {
    return h('p.notice.danger', up < majority
      ? `There is no leader, so this node refuses clients. It reaches ${up} of the ${voters} nodes that vote, and an election needs ${majority}. Bring the others back.`
      : 'There is no leader, so this node refuses clients. Enough nodes answer for an election.');
  }
  return up < voters && spare === 0 && h('p.notice.warning', 'If one more node fails, the cluster stops serving.');
}

export function clusterPage(page) {
  const transfer = ({ id }) => () =>
    ask({ title: `Make ${id} the leader?`, text: 'Every client’s connection is closed, and it must connect again. Nothing that was acknowledged is lost.', verb: 'Transfer' }, async () => {
      await post(['cluster', 'transfer-leader'], { node: id });
      toast(`Node ${id} takes the lead.`);
      view.refresh();
    });
  const ifUp = (cell) => (member) => (member.problem ? h('span.zero', '–') : cell(member));
  const columns = ({ node, leader }) => [
    ['Node', 'fill', (member) => [member.id, member.id === node && h('span.muted', ' (this one)'), h('small.mono', member.address)]],
    ['Role', '', (member) => (member.problem ? badge('danger', 'unreachable') : badge(tones[member.role], member.role))],
    ['Applied', 'number minor', ifUp((member) => member.applied.toLocaleString('en'))],
    ['Lag', 'number', ifUp((member) => amount(member.lag))],
    ['Version', 'minor muted', ifUp((member) => member.version)],
    ['', 'number', (member) => leader && member.role === 'follower' && !member.problem &&
      h('button', { onclick: transfer(member), 'aria-label': `Make ${member.id} the leader` }, 'Lead…')],
  ];
  const view = live(page, async () => {
    const status = await get(['cluster']);
    if (!status.node) return h('section.card', alone());
    const figures = health(status);
    return [
      warning(status, figures),
      status.members.length > 0 && [
        tiles([['Leader', status.leader || 'none'], ['Voters up', `${figures.up} of ${figures.voters}`], ['Can still lose', number(figures.spare)]]),
        h('section.card', table(columns(status), status.members), h('footer', h('span', 'Cluster ', h('span.mono', status.id)))),
      ],
      status.members.filter((member) => member.problem).map(({ id, problem }) => h('p.notice.danger', `Node ${id} cannot be reached: ${problem}`)),
      status.members.filter((member) => member.warning).map((member) => h('p.notice.warning', `Node ${member.id}: ${member.warning}`)),
    ];
  });
  return [heading({ title: 'Cluster', about: 'The nodes that keep the data. Lag counts the changes that one has yet to apply.' }), view];
}
