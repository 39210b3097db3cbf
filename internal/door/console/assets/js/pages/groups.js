// The list of consumer groups.

import { describe, get } from '../api.js';
import { heading } from '../parts/card.js';
import { empty } from '../parts/empty.js';
import { amount, listing, rowLink } from '../parts/table.js';
import { link } from '../place.js';

const columns = [
  ['Group', 'fill', (group) => rowLink(link(['groups', group.name]), group.name)],
  ['Topics', 'fill muted minor', (group) => [...new Set(group.partitions.map((partition) => partition.topic))].join(', ')],
  ['Members', 'number', (group) => amount(group.members.length)],
  ['Missed', 'number', (group) => amount(group.missed)],
  ['Lag', 'number', (group) => amount(group.lag)],
];

export function groupsPage(page) {
  const { search, list } = listing(page, {
    noun: 'groups', columns, limit: 20,
    load: async (query) => {
      const answer = await get(['groups'], query);
      return { rows: await describe('groups', answer.groups), next: answer.next_cursor };
    },
    none: () => empty('groups', 'No groups yet', 'A group appears when its first member joins.', 'group consume reports orders'),
  });
  return [heading({ title: 'Groups', about: 'Readers that share the partitions of a topic, and remember their place.' }, search), list];
}
