// Where the user is. All of it is in the address, so that any view can be linked to, and Back returns to it:
// #/queues/billing?state=failed&ns=eu

import { Cell } from './cell.js';

export const defaultNamespace = 'default';

/** @returns {Place} */
function parse() {
  const [, path = '', search = ''] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/) ?? [];
  const [section, ...rest] = path.split('/');
  const query = Object.fromEntries(new URLSearchParams(search));
  // Unlike decodeURIComponent, this does not throw on a stray percent sign.
  const name = new URLSearchParams('n=' + rest.join('/').replaceAll('+', '%2B').replaceAll('&', '%26')).get('n') ?? '';
  return { section, name, query, namespace: query.ns || defaultNamespace };
}

export const place = new Cell(parse());
addEventListener('hashchange', () => place.set(parse()));

/** link(['queues', name], {state}) stays in the namespace, unless given an ns. @param {string[]} path @param {Query} [query] */
export function link(path, query = {}) {
  const { ns = place.value.namespace, ...rest } = query;
  return '#/' + encode(path, { ...rest, ns: ns === defaultNamespace ? undefined : ns });
}

/** @param {string[]} path @param {Query} [query] */
export function go(path, query) {
  location.hash = link(path, query);
}

/** redirect is go without a step for Back. @param {string[]} path @param {Query} [query] */
export function redirect(path, query) {
  history.replaceState(null, '', link(path, query));
  place.set(parse());
}

/** remember changes some of the address's parameters. @param {Query} changes */
export function remember(changes) {
  const { section, name, query } = place.value;
  redirect(name ? [section, name] : [section], { ...query, ...changes });
}

/** narrow is remember for what a list shows, which then starts at its first page. @param {Query} changes */
export const narrow = (changes) => remember({ ...changes, page: undefined, cursor: undefined });

/** encode leaves out empty parameters, and repeats one that is a list. @param {string[]} path @param {Query} [query] */
export function encode(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([key, value]) => [value ?? ''].flat().map((one) => [key, String(one)]));
  const search = String(new URLSearchParams(pairs.filter(([, value]) => value !== '')));
  return path.map(encodeURIComponent).join('/') + (search && '?' + search);
}
