// The tenants of a fair queue that have the longest backlogs.

import { component, h } from '../dom.js';
import { count } from '../format.js';
import { useLive } from '../live.js';
import { card } from '../parts/card.js';
import { stateBar, unfinished } from '../parts/states.js';
import { amount, table } from '../parts/table.js';
import { trouble } from '../parts/trouble.js';

const mostShown = 50;
// Each page takes a walk over the queue, so there is one, and that is large.
const mostRead = 10_000;

export const queueTenants = component((/** @type {{queue: Queue}} */ { queue }) => {
  const { data, problem } = useLive((api) => api.tenants(queue.name, { limit: mostRead }), [], 10_000);
  if (!data) return card('Tenants', '', trouble(problem));
  const rows = data.tenants.toSorted((a, b) => unfinished(b) - unfinished(a)).slice(0, mostShown);
  const among = `${rows.length < data.tenants.length ? `the ${mostShown} longest of ` : ''}${data.next_cursor ? 'the first ' : ''}${count(data.tenants.length, 'tenant')}`;
  return card('Tenants', `By ${queue.fair_by} · ${among}`, rows.length === 0 ? h('p.inset.muted', 'None has a backlog.') : h('div.bounded', table(rows, ({ name }) => name, [
    { title: 'Tenant', class: 'fill', cell: ({ name }) => name || h('span.muted', 'those that name none') },
    { title: '', class: 'decor', cell: (tenant) => stateBar(tenant, unfinished(rows[0])) },
    { title: 'Scheduled', class: 'number', cell: ({ scheduled }) => amount(scheduled) },
    { title: 'Pending', class: 'number', cell: ({ pending }) => amount(pending) },
    { title: 'Active', class: 'number', cell: ({ active, delayed }) => amount(active + delayed) },
    { title: 'Failed', class: 'number', cell: ({ failed }) => amount(failed, 'failed') },
  ])));
});
