// The list of consumer groups, which the broker sorts and searches.

import { component, h } from '../dom.js';
import { heading } from '../parts/card.js';
import { empty } from '../parts/empty.js';
import { finder, useListing } from '../parts/listing.js';
import { amount, rowLink, table } from '../parts/table.js';
import { link } from '../place.js';
import { rateCell } from './queues.js';

export const groupsPage = component((/** @type {Page} */ { query }) => {
  const by = query.by ?? 'name';
  const { list } = useListing(async (api, { skip, limit }) => {
    const { groups, ...rest } = await api.rankGroups({ by, contains: query.find, topic: query.topic, skip, limit });
    return { rows: groups, ...rest };
  }, ({ rows, window }) => table(rows, ({ name }) => name, [
    { title: 'Group', class: 'fill', sort: 'name', cell: ({ name }) => rowLink(link(['groups', name]), name) },
    { title: 'Topics', class: 'fill muted', cell: (group) => group.topics.join(', ') },
    { title: 'Members', class: 'number', cell: (group) => amount(group.members) },
    { title: 'Missed', class: 'number', cell: (group) => amount(group.missed, 'failed') },
    { title: 'Rate', class: 'number', sort: 'rate', cell: (group) => rateCell(group.committed, window) },
    { title: 'Lag', class: 'number', sort: 'lag', cell: (group) => amount(group.lag) },
  ], by), () => empty('groups', 'No groups yet', 'A group appears when its first member joins.'));
  const about = query.topic
    ? [`Those that read “${query.topic}”, with their lag in it. `, h('a', { href: link(['groups']) }, 'See all')]
    : 'Readers that share the partitions of a topic, and remember their place.';
  return [heading({ title: 'Groups', about }, finder('Find groups', 'Name contains…')), list];
});
