// What the user may do, as the broker judges it. The console only leaves out what would be refused.

import { useLive } from './live.js';

const period = 15_000;

/** @type {Action[]} */
export const actions = [
  'enter', 'publish', 'subscribe', 'consume', 'manage_queue', 'use_group', 'read_topic', 'create_topic', 'manage_topic',
  'declare_exchange', 'publish_exchange', 'bind_exchange', 'monitor', 'administer',
];

/** useMay judges an action on one name. It is false until the broker has answered. @param {Page} page @param {Action} action @param {string} name */
export function useMay(page, action, name) {
  const open = !page.may('administer') && page.may(action);
  const { data, current } = useLive(async (api) => open && (await api.access([{ action, name }])).results[0].allowed, [action, name, open], period);
  return page.may('administer') || (current && data === true);
}

/** useRights finds what the user may do in the namespace, for some name or other, and whether that exists. */
export const useRights = () =>
  useLive(async (api) => {
    const [report, { namespaces }] = await Promise.all([api.access(actions.map((action) => ({ action }))), api.namespaces({ prefix: api.namespace, limit: 1 })]);
    const allowed = actions.filter((_, i) => report.results[i].allowed);
    const home = allowed.includes('enter') ? api.namespace : await findHome(api, report.home);
    return { allowed, home, exists: namespaces[0] === api.namespace };
  }, [], period);

/** findHome returns a namespace that the user may enter, if it can find one. @param {Client} api @param {string} usual */
async function findHome(api, usual) {
  const { results } = await api.access([{ action: 'enter' }], { namespace: usual });
  return results[0].allowed ? usual : (await api.namespaces({ limit: 1 })).namespaces.at(0);
}
