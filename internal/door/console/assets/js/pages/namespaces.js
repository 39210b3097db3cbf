// The list of namespaces, which is also where to change to another.

import { Client, describe } from '../api.js';
import { component } from '../dom.js';
import { count, size } from '../format.js';
import { action, danger, primary } from '../parts/action.js';
import { badge, heading } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { askBounded } from '../parts/discard.js';
import { empty } from '../parts/empty.js';
import { field } from '../parts/form.js';
import { finder, useListing } from '../parts/listing.js';
import { toast } from '../parts/notices.js';
import { unfinished } from '../parts/states.js';
import { nothing, rowLink, table } from '../parts/table.js';
import { defaultNamespace, go, link, remember } from '../place.js';
import { Problem, unless } from '../problem.js';
import { askNewNamespace } from './clusteractions.js';

/** holdings counts a namespace's queues, their unfinished messages, and all that it stores. @param {string} name */
async function holdings(name) {
  const api = new Client(name);
  const [{ queues, counts }, { used }] = await Promise.all([api.status(), api.quotas()]);
  return [queues, unfinished(counts), used.stored_bytes];
}

/** @param {number[]} held */
const inWords = ([queues, messages, bytes]) => `It has ${count(queues, 'queue')} with ${count(messages, 'unfinished message')}, and stores ${size(bytes)}.`;

/** @param {Client} api @param {string} name */
const askDelete = (api, name) => askBounded({
  // One whose shard is lost must still be deletable.
  tally: () => holdings(name).catch(unless('unavailable')),
  question: (held) => ({
    title: `Delete the namespace “${name}”?`, verb: 'Delete', name,
    text: `${held ? inWords(held) : 'Its shard does not answer, so what it holds cannot be counted.'} All of its queues, topics, groups, schedules, exchanges and schemas will be lost.`,
  }),
  discard: async (atMost) => {
    // The broker takes no bound for this, so the console counts again.
    if (atMost && (await holdings(name)).some((amount, i) => amount > atMost[i])) throw new Problem('not_empty', 'It holds more now.');
    await api.remove(['ns', name]);
    toast(`Deleted “${name}”.`);
    if (name === api.namespace) remember({ ns: defaultNamespace });
  },
});

const askEnter = () =>
  ask({ title: 'Enter a namespace', text: 'A new one appears on its first write.', verb: 'Enter', fields: field('Name', 'ns', { required: true }) }, ({ ns }) => go([], { ns }));

export const namespacesPage = component((/** @type {Page} */ { namespace, query, may }) => [
  heading({ title: 'Namespaces', about: 'Each has queues, topics, groups and schemas of its own.' }, finder('Find namespaces'),
    action('Enter another', askEnter), may('administer') && action('New namespace', askNewNamespace, primary)),
  useListing(async (api, { cursor, limit }) => {
    const { namespaces, next_cursor: next } = await api.namespaces({ prefix: query.find, cursor, limit });
    return { rows: await describe(namespaces, api.placement), next };
  }, ({ rows }) => table(rows, ({ name }) => name, [
    { title: 'Namespace', class: 'fill whole', cell: ({ name }) => [rowLink(link([], { ns: name }), name), ' ', name === namespace && badge('accent', 'current')] },
    { title: 'Shard', class: 'number', cell: ({ shard_ids: ids }) => ids.join(', ') },
    { title: 'Replicas', class: 'number', cell: ({ replicas }) => replicas ?? nothing() },
    { title: '', class: 'number', cell: ({ name, shard_ids: ids }) => may('administer') && (name !== defaultNamespace || ids[0] !== 0) && action('Delete…', (api) => askDelete(api, name), { ...danger, about: `Delete ${name}` }) },
  ]), () => empty('namespaces', 'No namespaces for you', 'None that your role may enter exists yet.'), 20).list,
]);
