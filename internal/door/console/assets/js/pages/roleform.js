// The settings of a role, as a form.

import { h } from '../dom.js';
import { ask } from '../parts/dialog.js';
import { Draft, nest, valueAt } from '../parts/draft.js';
import { field, lines } from '../parts/form.js';
import { toast } from '../parts/notices.js';
import { go } from '../place.js';
import { mistake } from '../problem.js';
import { quotaFields, readQuotas, writtenQuotas } from './quotas.js';

/** Each is a path, a label and a hint. */
export const nameLists = [
  ['namespaces', 'Namespaces', 'Those that it may enter. Without any, it is default.'],
  ['queues', 'Manages queues', 'It may create, consume, change and delete these.'],
  ['consume', 'Consumes queues', 'It may only pull from, settle and browse these.'],
  ['groups', 'Groups', 'Consumer groups, and shared subscriptions as $share/NAME.'],
  ['create_topics', 'Creates topics', ''],
  ['manage_topics', 'Manages topics', 'It may also alter and delete these, and change their schemas.'],
  ['push_hosts', 'Pushes to hosts', 'Such as *.example.com.'],
  ['exchanges.declare', 'Declares exchanges', ''],
  ['exchanges.publish', 'Publishes to exchanges', ''],
  ['exchanges.bind', 'Binds from exchanges', ''],
];

const switches = [
  ['admin', 'Admin: it may do everything, and all else here is dropped'],
  ['monitor', 'Monitor: it may read the metrics and every status'],
  ['queue_limits', 'It may lower the limits of a queue that rejects'],
];

const rules = [['publish', 'Publishes to'], ['subscribe', 'Subscribes to']];

/** @param {Role} role @param {string} path */
export const listAt = (role, path) => /** @type {string[] | undefined} */ (valueAt(role, path)) ?? [];

/** @param {Role} role @returns {Values} */
const written = (role) => ({
  ...Object.fromEntries([
    ...switches.map(([path]) => [path, valueAt(role, path) ? 'on' : '']),
    ...nameLists.map(([path]) => [path, listAt(role, path).join('\n')]),
    ...rules.flatMap(([path]) => [
      [`${path}.default`, valueAt(role, `${path}.default`) ?? 'deny'], [`${path}.except`, listAt(role, `${path}.except`).join('\n')], [`${path}.syntax`, valueAt(role, `${path}.syntax`) ?? 'auto'],
    ]),
  ]),
  ...writtenQuotas(role.quotas, 'quotas.'),
});

/** @param {Values} values */
const read = (values) => (values.admin ? { admin: true } : {
  ...nest([
    ...switches.map(([path]) => /** @type {[string, unknown]} */ ([path, Boolean(values[path])])),
    ...nameLists.map(([path]) => /** @type {[string, unknown]} */ ([path, lines(values[path])])),
  ]),
  ...Object.fromEntries(rules.map(([path]) => [path, { default: values[`${path}.default`], except: lines(values[`${path}.except`]), syntax: values[`${path}.syntax`] }])),
  quotas: readQuotas(values, 'quotas.'),
});

/** @param {Values} values */
const fields = (values) => [
  h('div.fields',
    rules.map(([path, label]) => h('div.stack',
      field(label, `${path}.default`, { value: values[`${path}.default`], options: [['deny', 'only these topics'], ['allow', 'all topics but these']] }),
      field(`Filters to ${path}`, `${path}.except`, { rows: 3, value: values[`${path}.except`], placeholder: 'devices/$user/#', hint: 'One a line. A level may be $user or $client.' }),
      field('Their syntax', `${path}.syntax`, { value: values[`${path}.syntax`], options: ['auto', 'smf', 'mqtt', 'prefix', 'exact'] })))),
  h('h3', 'Names, one a line. * is any text, and $user the user’s name.'),
  h('div.fields', nameLists.map(([path, label, hint]) => field(label, path, { rows: 2, value: values[path], hint }))),
  h('h3', 'Quotas of each of its users'),
  h('div.fields', quotaFields(values, 'quotas.')),
  switches.map(([path, label]) => field(label, path, { type: 'checkbox', value: values[path] })),
];

/** The broker would store "eu, us" as one name, which no namespace can have. @param {Values} typed */
function checkNamespaces({ admin, namespaces }) {
  const joined = lines(namespaces).find((line) => /[\s,]/.test(line));
  if (joined && !admin) throw mistake('namespaces', `“${joined}” is no namespace’s name: write one a line.`);
}

/** @param {Client} api */
export const askNewRole = (api) =>
  ask({ title: 'New role', verb: 'Create', wide: true, fields: [field('Name', 'name', { required: true }), fields(written({ name: '' }))] }, async (typed) => {
    checkNamespaces(typed);
    await api.post(['roles'], { name: typed.name, ...read(typed) });
    go(['roles', typed.name]);
  });

/** @param {Client} api @param {string} name */
export async function askEditRole(api, name) {
  const draft = new Draft(written(await api.role(name)));
  ask({ title: `Edit “${name}”`, text: 'A change applies at once, also to those who are connected.', verb: 'Save', wide: true, fields: fields(draft.opened) }, async (typed) => {
    checkNamespaces(typed);
    await api.replace(['roles', name], (/** @type {Role} */ stored) => read(draft.merge(typed, written(stored))));
    return toast('Saved.');
  });
}
