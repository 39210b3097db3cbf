// Roles: the list, and one with a way to try what it may do.

import { component, h } from '../dom.js';
import { sentence } from '../format.js';
import { useLive } from '../live.js';
import { action, danger, primary } from '../parts/action.js';
import { badge, card, facts, heading } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { valueAt } from '../parts/draft.js';
import { empty } from '../parts/empty.js';
import { field, form } from '../parts/form.js';
import { finder, useListing } from '../parts/listing.js';
import { rowLink, table } from '../parts/table.js';
import { absent } from '../parts/trouble.js';
import { go, link, remember } from '../place.js';
import { writtenQuotas } from './quotas.js';
import { askEditRole, askNewRole, listAt, nameLists } from './roleform.js';

/** @param {Role} role @param {'publish' | 'subscribe'} kind */
function rule(role, kind) {
  const except = role[kind]?.except?.join(', ');
  if (role.admin || role[kind]?.default === 'allow') return except ? `all but ${except}` : 'all';
  return except || 'none';
}

/** @param {Role} role */
const rank = ({ admin, monitor }) => (admin ? badge('danger', 'admin') : monitor && badge('accent', 'monitor'));

export const rolesPage = component((/** @type {Page} */ { query }) => [
  heading({ title: 'Roles', about: 'What users may do.' }, finder('Find roles'), action('New role', askNewRole, primary)),
  useListing(async (api, { cursor, limit }) => {
    const { roles, next_cursor: next } = await api.roles({ prefix: query.find, cursor, limit });
    return { rows: roles, next };
  }, ({ rows }) => table(rows, ({ name }) => name, [
    { title: 'Role', cell: (role) => [rowLink(link(['roles', role.name]), role.name), ' ', rank(role)] },
    { title: 'Publishes to', class: 'fill mono', cell: (role) => rule(role, 'publish') },
    { title: 'Subscribes to', class: 'fill mono', cell: (role) => rule(role, 'subscribe') },
    { title: 'Namespaces', class: 'fill mono', cell: (role) => role.namespaces?.join(', ') ?? 'all' },
  ]), () => empty('roles', 'No roles', 'The role admin always exists.')).list,
]);

/** @type {[Action, string][]} */
const trials = [
  ['publish', 'publish to the topic'], ['subscribe', 'subscribe to the filter'], ['consume', 'consume the queue'], ['manage_queue', 'manage the queue'],
  ['use_group', 'use the group'], ['read_topic', 'read the created topic'], ['create_topic', 'create the topic'], ['manage_topic', 'manage the topic'],
  ['declare_exchange', 'declare the exchange'], ['publish_exchange', 'publish to the exchange'], ['bind_exchange', 'bind from the exchange'],
  ['enter', 'enter the namespace'], ['monitor', 'read the metrics'], ['administer', 'administer the broker'],
];

const trial = component((/** @type {Page} */ { name: role, namespace, query }) => {
  const { action, name, user, client, namespace: within = namespace } = query;
  const { data, problem, current } = useLive(async (api) =>
    (action ? (await api.access([{ action, name }], { role, user, client, namespace: within })).results[0] : undefined), [query]);
  const fields = [
    h('div.fields',
      field('May it', 'action', { value: action, options: trials }),
      field('Named', 'name', { value: name, placeholder: 'any at all', also: ['topic', 'filter'] }),
      field('As the user', 'user', { value: user, hint: 'For $user.' }),
      field('With the client id', 'client', { value: client, hint: 'For $client.' }),
      field('In the namespace', 'namespace', { value: within })),
  ];
  return card('Try it', 'Nothing is done', h('div.inset.stack', form({ fields, verb: 'Try', submit: remember, problem }),
    h('div', { role: 'status' }, current && data && (data.allowed ? h('p.notice.good', 'Allowed.') : h('p.notice.danger', 'Refused. ', sentence(data.reason ?? ''))))));
});

export const rolePage = component((/** @type {Page} */ page) => {
  const { name } = page;
  const { data: role, problem } = useLive((api) => api.role(name), []);
  if (!role) return absent('role', problem);
  /** @param {Client} api */
  const remove = (api) => ask({ title: `Delete “${name}”?`, text: 'The broker refuses while a user has it.', verb: 'Delete', tone: 'danger' },
    () => api.remove(['roles', name]).then(() => go(['roles'])));
  const quotas = Object.entries(writtenQuotas(role.quotas)).filter(([, bound]) => bound).map(([quota, bound]) => `${quota.replace('_', ' ')} ${bound}`);
  return [
    heading({ title: name, parent: 'roles', badge: rank(role) }, name !== 'admin' && [action('Edit', (api) => askEditRole(api, name)), action('Delete…', remove, danger)]),
    h('div.halves',
      card('Rights', '', h('div.inset', role.admin ? h('p.muted', 'It may do everything.') : facts([
        ['Publishes to', h('code', rule(role, 'publish'))], ['Subscribes to', h('code', rule(role, 'subscribe'))],
        ...nameLists.map(([path, label]) => [label, listAt(role, path).length ? h('code', listAt(role, path).join(', ')) : undefined]),
        ['Limits of queues', valueAt(role, 'queue_limits') ? 'may be lowered' : undefined],
        ['Quotas', quotas.join(', ') || undefined],
      ]))),
      trial(page)),
  ];
});
