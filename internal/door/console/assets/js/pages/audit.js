// The audit trail: who has changed what, the newest first.

import { component, h } from '../dom.js';
import { count } from '../format.js';
import { badge, facts, heading } from '../parts/card.js';
import { drawer } from '../parts/dialog.js';
import { empty } from '../parts/empty.js';
import { field, form, pastTime, timeHint } from '../parts/form.js';
import { useListing } from '../parts/listing.js';
import { time } from '../parts/message.js';
import { nothing, table } from '../parts/table.js';
import { narrow } from '../place.js';

/** @param {AuditEvent} event */
const open = (event) => drawer(event.action, () => facts([
  ['Time', time(event.time)], ['User', event.user], ['Protocol', event.door], ['From', event.remote], ['Namespace', event.namespace], ['Name', event.name],
  ['Detail', event.detail && h('span.mono', event.detail)], ['Times', event.count],
]));

/** @type {Column<AuditEvent>[]} */
const columns = [
  { title: 'Time', class: 'muted', cell: (event) => time(event.time) },
  { title: 'Action', cell: (event) => h('button.link', { 'data-opens': true, onclick: () => open(event) }, badge(/delete|purge|refuse|fail|revoke/.test(event.action) ? 'danger' : 'accent', event.action)) },
  { title: 'Of', class: 'fill whole', cell: ({ action, namespace, name, detail, count: times }) => [[!action.startsWith('namespace.') && namespace, name].filter(Boolean).join(' / '), times && times > 1 ? ` ${count(times, 'time')}` : '', h('small.mono', detail)] },
  { title: 'By', cell: ({ user, door, remote }) => [user || nothing(), h('small', [door, remote].filter(Boolean).join(' · '))] },
];

const mostEmptyPages = 10;

/** The broker looks through only so many events in a call, so a page can be empty though older ones match. @param {Client} api @param {Query} query */
async function firstFound(api, query) {
  let page = await api.audit(query);
  for (let i = 1; i < mostEmptyPages && page.events.length === 0 && page.next_cursor; i++) page = await api.audit({ ...query, cursor: page.next_cursor });
  return { rows: page.events, next: page.next_cursor };
}

export const auditPage = component((/** @type {Page} */ { query: { user, action, since } }) => {
  const { list, problem } = useListing(
    (api, { cursor, limit }) => firstFound(api, { user, action, since: since && pastTime('since', since), cursor, limit }),
    ({ rows }) => table(rows, (event) => JSON.stringify(event), columns), () => empty('audit', 'No such events', 'Each administrative change and each refused login is recorded.'));
  const fields = [
    field('User', 'user', { value: user }),
    field('Action', 'action', { value: action, placeholder: 'queue, or queue.delete' }),
    field('Since', 'since', { wide: true, value: since, hint: timeHint }),
  ];
  return [
    heading({ title: 'Audit trail', about: 'Who has changed what, in all namespaces.' }),
    h('div.card.inset', form({ inline: true, fields, verb: 'Show', tone: '', submit: narrow, problem })),
    (!problem || problem.isOutage) && list,
  ];
});
