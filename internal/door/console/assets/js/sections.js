// The pages, in the order of the menu.

import { auditPage } from './pages/audit.js';
import { clusterPage } from './pages/cluster.js';
import { connectionsPage } from './pages/connections.js';
import { deadLettersPage } from './pages/deadletters.js';
import { exchangePage, exchangesPage } from './pages/exchanges.js';
import { flowPage } from './pages/flow.js';
import { groupPage } from './pages/group.js';
import { groupsPage } from './pages/groups.js';
import { lookupPage } from './pages/lookup.js';
import { namespacesPage } from './pages/namespaces.js';
import { overviewPage } from './pages/overview.js';
import { publishPage } from './pages/publish.js';
import { queuePage } from './pages/queue.js';
import { queuesPage } from './pages/queues.js';
import { quotasPage } from './pages/quotas.js';
import { retainedPage } from './pages/retained.js';
import { rolePage, rolesPage } from './pages/roles.js';
import { routingPage } from './pages/routing.js';
import { schedulePage, schedulesPage } from './pages/schedules.js';
import { schemasPage, subjectPage } from './pages/schemas.js';
import { tailPage } from './pages/tail.js';
import { topicPage } from './pages/topic.js';
import { topicsPage } from './pages/topics.js';
import { userPage, usersPage } from './pages/users.js';
import { webhooksPage } from './pages/webhooks.js';

/**
 * Member is the page of one of its things. One of needs is enough. Without a group it is not in the menu.
 * @typedef {{id: string, title: string, group?: string, needs?: Action[], page: (page: Page) => VNode, member?: (page: Page) => VNode}} Section
 */

/** @type {Section[]} */
export const sections = [
  { id: '', title: 'Overview', group: '', needs: ['enter', 'monitor'], page: overviewPage },
  { id: 'flow', title: 'Flow', group: '', needs: ['consume', 'use_group'], page: flowPage },
  { id: 'queues', title: 'Queues', group: '', needs: ['consume'], page: queuesPage, member: queuePage },
  { id: 'topics', title: 'Topics', group: '', needs: ['subscribe', 'publish', 'create_topic'], page: topicsPage, member: topicPage },
  { id: 'groups', title: 'Groups', group: '', needs: ['use_group'], page: groupsPage, member: groupPage },
  { id: 'tail', title: 'Live tail', group: 'Messages', needs: ['subscribe'], page: tailPage },
  { id: 'publish', title: 'Publish', group: 'Messages', needs: ['publish', 'manage_queue'], page: publishPage },
  { id: 'lookup', title: 'Look up', group: 'Messages', needs: ['subscribe', 'consume'], page: lookupPage },
  { id: 'routing', title: 'Routing', group: 'Messages', needs: ['subscribe'], page: routingPage },
  { id: 'deadletters', title: 'Dead letters', group: 'Messages', needs: ['consume'], page: deadLettersPage },
  { id: 'retained', title: 'Retained', group: 'Messages', needs: ['subscribe'], page: retainedPage },
  { id: 'schedules', title: 'Schedules', group: 'Set-up', needs: ['publish', 'manage_queue'], page: schedulesPage, member: schedulePage },
  { id: 'webhooks', title: 'Webhooks', group: 'Set-up', needs: ['consume'], page: webhooksPage },
  { id: 'exchanges', title: 'Exchanges', group: 'Set-up', needs: ['declare_exchange', 'publish_exchange', 'bind_exchange'], page: exchangesPage, member: exchangePage },
  { id: 'schemas', title: 'Schemas', group: 'Set-up', needs: ['subscribe', 'publish', 'manage_topic'], page: schemasPage, member: subjectPage },
  { id: 'quotas', title: 'Quotas', group: 'Set-up', needs: ['enter'], page: quotasPage },
  { id: 'connections', title: 'Connections', group: 'Broker', needs: ['administer'], page: connectionsPage },
  { id: 'users', title: 'Users', group: 'Broker', needs: ['administer'], page: usersPage, member: userPage },
  { id: 'roles', title: 'Roles', group: 'Broker', needs: ['administer'], page: rolesPage, member: rolePage },
  { id: 'audit', title: 'Audit trail', group: 'Broker', needs: ['administer'], page: auditPage },
  { id: 'cluster', title: 'Cluster', group: 'Broker', needs: ['monitor'], page: clusterPage },
  { id: 'namespaces', title: 'Namespaces', page: namespacesPage },
];

/** @param {Section} section @param {Page} page */
export const isOffered = ({ needs }, { may }) => needs?.some(may) ?? true;
