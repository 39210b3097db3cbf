// Who is connected.

import { component, h } from '../dom.js';
import { action, danger } from '../parts/action.js';
import { badge, heading } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { empty } from '../parts/empty.js';
import { useListing } from '../parts/listing.js';
import { time } from '../parts/message.js';
import { toast } from '../parts/notices.js';
import { table } from '../parts/table.js';
import { unless } from '../problem.js';

/** @param {Connection} connection */
const nameOf = ({ client, door, remote, user }) => `${client ? `“${client}”` : `the ${door.toUpperCase()} client`}${user ? ` of ${user}` : ''} at ${remote}`;

/** @param {Client} api @param {Connection} connection */
const askClose = (api, connection) =>
  ask({ title: `Disconnect ${nameOf(connection)}?`, text: 'It is free to connect again.', verb: 'Disconnect', tone: 'danger' }, async () =>
    toast((await api.remove(['connections', connection.id]).catch(unless('not_found'))) ? 'Disconnected.' : 'It had already gone.'));

/** @type {Column<Connection>[]} */
const columns = [
  { title: 'Client', class: 'fill', cell: ({ client, remote }) => [client || 'unnamed', h('small.mono', remote)] },
  { title: 'Protocol', cell: ({ door, tls }) => [badge('accent', door.toUpperCase()), ' ', tls && badge('good', 'TLS')] },
  { title: 'User', cell: ({ user }) => user ?? h('span.zero', 'none') },
  { title: 'Since', class: 'muted', cell: ({ since }) => time(since) },
  { title: '', class: 'number', cell: (one) => action('Disconnect…', (api) => askClose(api, one), { ...danger, about: `Disconnect ${nameOf(one)}` }) },
];

export const connectionsPage = component(() => [
  heading({ title: 'Connections', about: 'The clients of every protocol, in all namespaces.' }),
  useListing(async (api, { cursor, limit }) => {
    const { connections, next_cursor: next } = await api.connections({ cursor, limit });
    return { rows: connections, next };
  }, ({ rows }) => table(rows, ({ id }) => id, columns), () => empty('connections', 'Nobody is connected', 'An HTTP client is listed while it waits for messages.')).list,
]);
