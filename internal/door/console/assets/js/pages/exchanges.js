// Exchanges: the list, and one with its bindings.

import { component, h } from '../dom.js';
import { count } from '../format.js';
import { useLive } from '../live.js';
import { action, danger, primary } from '../parts/action.js';
import { badge, heading } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { empty } from '../parts/empty.js';
import { field, headers } from '../parts/form.js';
import { finder, slice, useListing } from '../parts/listing.js';
import { amount, nothing, rowLink, table } from '../parts/table.js';
import { absent } from '../parts/trouble.js';
import { go, link } from '../place.js';
import { mistake } from '../problem.js';
import { useMay } from '../rights.js';

/** @param {Exchange} exchange */
const traits = (exchange) => [
  exchange.alternate && `otherwise to ${exchange.alternate}`, exchange.internal && 'internal', exchange.auto_delete && 'deleted with its last binding', exchange.delayed && 'delayed',
].filter(Boolean).join(' · ');

export const exchangesPage = component((/** @type {Page} */ { query, may }) => [
  heading({ title: 'Exchanges', about: 'Routing as RabbitMQ has it: bindings choose the queues.' },
    finder('Find exchanges'), may('declare_exchange') && action('New exchange', askNew, primary)),
  useListing(async (api, { cursor, limit }) => {
    const { exchanges, next_cursor: next } = await api.exchanges({ prefix: query.find, cursor, limit });
    return { rows: exchanges, next };
  }, ({ rows }) => table(rows, ({ name }) => name, [
    { title: 'Exchange', class: 'fill whole', cell: (one) => [rowLink(link(['exchanges', one.name]), one.name), h('small', traits(one))] },
    { title: 'Type', cell: ({ type }) => badge('accent', type) },
    { title: 'Bindings', class: 'number', cell: ({ bindings }) => amount(bindings) },
  ]), () => empty('exchanges', 'No exchanges', 'AMQP clients declare them. Other publishers need none.')).list,
]);

/** @param {Client} api */
function askNew(api) {
  const fields = [
    field('Name', 'name', { required: true }),
    field('Type', 'type', { options: ['direct', 'fanout', 'topic', 'headers'] }),
    field('Alternate exchange', 'alternate', { placeholder: 'none', hint: 'It gets what no binding matches.' }),
    field('Take messages from other exchanges only', 'internal', { type: 'checkbox' }),
    field('Delete it with its last binding', 'auto_delete', { type: 'checkbox' }),
  ];
  ask({ title: 'New exchange', verb: 'Create', fields }, async ({ name, type, alternate, internal, auto_delete: autoDelete }) => {
    // To declare one that exists is no error to the broker.
    const { exchanges: [first] } = await api.exchanges({ prefix: name, limit: 1 });
    if (first?.name === name) throw mistake('name', `“${name}” already exists: choose another name.`);
    await api.put(['exchanges', name], { type, alternate, internal: Boolean(internal), auto_delete: Boolean(autoDelete) });
    go(['exchanges', name]);
  });
}

/** @param {Binding} binding */
const destination = ({ queue, exchange }) => (queue ? `queue “${queue}”` : `exchange “${exchange}”`);

/** @param {Client} api @param {Exchange} exchange */
function askBind(api, { name, type }) {
  const fields = [
    field('To a', 'kind', { options: ['queue', 'exchange'] }),
    field('Named', 'to', { required: true, also: ['queue', 'exchange'] }),
    ['direct', 'topic'].includes(type) && field('Routing key', 'key', { hint: type === 'topic' && 'Words with dots between. * is one word, and # any number.' }),
    type === 'headers' && field('Arguments', 'arguments', { rows: 3, placeholder: 'x-match: all\ntier: gold', hint: 'One a line. Values are text.' }),
  ];
  ask({ title: `Bind to “${name}”`, verb: 'Bind', fields }, ({ kind, to, key, arguments: typed = '' }) =>
    api.post(['exchanges', name, 'bind'], { [kind]: to, key, arguments: typed ? Object.fromEntries(headers('arguments', typed).map(({ key, value }) => [key, value])) : undefined }));
}

/** @param {Client} api @param {string} name @param {Binding} binding */
const askUnbind = (api, name, binding) =>
  ask({ title: `Unbind ${destination(binding)}?`, text: `It gets no more from “${name}”${binding.key ? ` by the key “${binding.key}”` : ''}. Its backlog stays.`, verb: 'Unbind', tone: 'danger' },
    () => api.post(['exchanges', name, 'unbind'], binding));

/** @param {Client} api @param {Exchange} exchange */
const askDelete = (api, { name, bindings }) =>
  ask({ title: `Delete “${name}”?`, text: bindings ? `All of its bindings go with it: ${count(bindings, 'binding')} now.` : 'It has no bindings.', verb: 'Delete', tone: 'danger' },
    () => api.remove(['exchanges', name], { if_unused: bindings === 0 }).then(() => go(['exchanges'])));

export const exchangePage = component((/** @type {Page} */ page) => {
  const { name, query: { find = '' } } = page;
  const { data: exchange, problem } = useLive((api) => api.exchange(name), []);
  const [declares, binds] = [useMay(page, 'declare_exchange', name) && !name.startsWith('amq.'), useMay(page, 'bind_exchange', name)];
  const { list } = useListing(async (api, paging) =>
    slice((await api.bindings(name)).bindings.filter(({ queue, exchange, key }) => [queue, exchange, key].some((text) => text?.includes(find))), paging),
  ({ rows }) => table(rows, (binding) => JSON.stringify(binding), [
    { title: 'To', class: 'fill', cell: ({ queue, exchange = '' }) => (queue ? rowLink(link(['queues', queue]), queue) : [rowLink(link(['exchanges', exchange]), exchange), ' ', badge('accent', 'exchange')]) },
    { title: 'Key and arguments', class: 'fill mono', cell: (one) => [one.key, one.arguments && JSON.stringify(one.arguments)].filter(Boolean).join(' ') || nothing() },
    { title: '', class: 'number', cell: (one) => binds && action('Unbind…', (api) => askUnbind(api, name, one), { ...danger, about: `Unbind ${destination(one)} ${one.key ?? ''}`.trim() }) },
  ]), () => empty('exchanges', 'No bindings', 'What is published to it reaches no queue by a binding.'));
  if (!exchange) return absent('exchange', problem);
  return [
    heading({ title: name, parent: 'exchanges', badge: badge('accent', exchange.type), about: traits(exchange) },
      finder('Find bindings', 'Name or key contains…'), binds && action('Bind…', (api) => askBind(api, exchange), primary), declares && action('Delete…', (api) => askDelete(api, exchange), danger)),
    list,
  ];
});
