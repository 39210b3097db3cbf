// The list of namespaces, which is also where to change to another.

import { component } from '../dom.js';
import { action, danger, primary } from '../parts/action.js';
import { badge, heading } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { empty } from '../parts/empty.js';
import { field } from '../parts/form.js';
import { finder, useListing } from '../parts/listing.js';
import { rowLink, table } from '../parts/table.js';
import { defaultNamespace, go, link, remember } from '../place.js';
import { mistake } from '../problem.js';

/** @param {Client} api @param {string} name */
const askDelete = (api, name) => ask({
  title: `Delete the namespace “${name}”?`, text: 'All of its queues, topics, groups, schedules, exchanges and schemas will be lost. This cannot be undone.',
  fields: field('Type its name to confirm', 'typed', { required: true }), verb: 'Delete', tone: 'danger',
}, async ({ typed }) => {
  if (typed !== name) throw mistake('typed', `That is not “${name}”.`);
  await api.remove(['ns', name]);
  if (name === api.namespace) remember({ ns: defaultNamespace });
});

const askEnter = () =>
  ask({ title: 'Enter a namespace', text: 'A new one appears on its first write.', verb: 'Enter', fields: field('Name', 'ns', { required: true }) }, ({ ns }) => go([], { ns }));

export const namespacesPage = component((/** @type {Page} */ { namespace, query, may }) => [
  heading({ title: 'Namespaces', about: 'Each has queues, topics, groups and schemas of its own.' }, finder('Find namespaces'), action('Enter another', askEnter, primary)),
  useListing(async (api, { cursor, limit }) => {
    const { namespaces, next_cursor: next } = await api.namespaces({ prefix: query.find, cursor, limit });
    return { rows: namespaces, next };
  }, ({ rows }) => table(rows, (name) => name, [
    { title: 'Namespace', class: 'fill whole', cell: (name) => [rowLink(link([], { ns: name }), name), ' ', name === namespace && badge('accent', 'current')] },
    { title: '', class: 'number', cell: (name) => may('administer') && name !== defaultNamespace && action('Delete…', (api) => askDelete(api, name), { ...danger, about: `Delete ${name}` }) },
  ]), () => empty('namespaces', 'No namespaces for you', 'None that your role may enter exists yet.')).list,
]);
