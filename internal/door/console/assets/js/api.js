// Calls the HTTP API. Paths are relative, so the console also works under a proxy's prefix.

import { authorization, loginEnded } from './login.js';
import { caution } from './parts/notices.js';
import { encode } from './place.js';
import { asProblem, mistake, Problem, unless } from './problem.js';

const global = new Set(['ns', 'whoami', 'access', 'settings', 'users', 'roles', 'audit', 'connections', 'cluster']);

/** So much of each value is fetched for a list. The drawer fetches the rest. */
const previewBytes = 1024;

/**
 * @template {Message} M
 * @param {{messages: M[], extras?: Extras[]}} page
 */
const withExtras = ({ messages, extras }) => messages.map((message, i) => ({ ...extras?.[i], ...message }));

/** A Client keeps to one namespace, so that an action of several calls ends where it began, wherever the user goes meanwhile. */
export class Client {
  /** @param {string} namespace @param {{signal?: AbortSignal, login?: string}} [options] Login is one to try, in place of the tab's. */
  constructor(namespace, { signal, login } = {}) {
    this.namespace = namespace;
    this.signal = signal;
    this.login = login;
    /** It has asked for a change, whatever came of that. */
    this.wrote = false;
  }

  /** @param {string} method @param {string[]} path @param {{query?: Query, body?: object, headers?: Values}} [options] */
  async request(method, path, { query, body, headers = {} } = {}) {
    const segments = global.has(path[0]) ? path : ['ns', this.namespace, ...path];
    // The browser would resolve these, and so aim the request at something else.
    if (segments.some((name) => ['', '.', '..'].includes(name))) throw new Problem('invalid', 'A name cannot be empty, "." or "..": choose another.', { field: 'name' });
    this.wrote ||= method !== 'GET' && !(body && 'dry_run' in body);
    const login = this.login ?? authorization();
    if (login) headers.Authorization = login;
    const response = await fetch(encode(segments, query), { method, headers, signal: this.signal, cache: 'no-store', body: body && JSON.stringify(body) }).catch(() => {
      throw new Problem('unreachable', method === 'GET' ? 'The broker does not answer.' : 'The broker did not answer, so this may or may not have been done. Look before you repeat it.');
    });
    const missed = response.headers.get('Fanlog-Missed-Nodes');
    if (missed) caution(`The change has not reached these nodes: ${missed.replaceAll(',', ', ')}. Each gets it when it is back, and takes no new logins after a minute without contact.`);
    if (response.ok) return response;
    /** @type {{code?: string, detail?: string, count?: number, queues?: string[]}} */
    const problem = await response.json().catch(() => ({}));
    // An answer to an earlier login says nothing of the present one.
    if (response.status === 401 && this.login === undefined && login === authorization()) loginEnded.set(true);
    throw new Problem(problem.code ?? 'unreachable', problem.detail ?? `The server answered with status ${response.status}.`, problem);
  }

  /** @template T @param {Parameters<Client['request']>} call @returns {Promise<T>} */
  async #json(...call) {
    return (await this.request(...call)).json().catch(() => {
      throw new Problem('unreachable', 'The broker’s answer was cut short.');
    });
  }

  /** @template T @param {string[]} path @param {Query} [query] @returns {Promise<T>} */
  get = (path, query) => this.#json('GET', path, { query });
  /** @template T @param {string[]} path @param {object} [body] @returns {Promise<T>} */
  post = (path, body) => this.#json('POST', path, { body });
  /** @template T @param {string[]} path @param {object} body @returns {Promise<T>} */
  patch = (path, body) => this.#json('PATCH', path, { body });
  /** @param {string[]} path @param {object} body */
  put = (path, body) => this.#json('PUT', path, { body });
  /**
   * replace stores what edit makes of the settings as they are now, and starts over if another change gets in between.
   * @template T @param {string[]} path @param {(stored: T) => object} edit @returns {Promise<unknown>}
   */
  async replace(path, edit, tries = 3) {
    const read = await this.request('GET', path);
    const [body, tag] = [edit(await read.json()), read.headers.get('ETag')];
    return this.#json('PUT', path, { body, headers: tag ? { 'If-Match': tag } : {} }).catch((error) => {
      if (asProblem(error).code !== 'config_mismatch') throw error;
      if (tries === 1) throw mistake('', 'Someone else keeps changing these settings, so nothing was saved. Save again.');
      return this.replace(path, edit, tries - 1);
    });
  }

  /** @param {string[]} path @param {object} body */
  create = (path, body) => this.#json('PUT', path, { body, headers: { 'If-None-Match': '*' } });
  /** @template T @param {string[]} path @param {Query} [query] @returns {Promise<T>} */
  remove = (path, query) => this.#json('DELETE', path, { query });

  /** @type {() => Promise<Status>} */
  status = () => this.get(['status']);
  /** @type {(query: Query) => Promise<{points: Point[]}>} */
  history = (query) => this.get(['history'], query);
  /** @type {() => Promise<Record<'queue' | 'topic', Setting[]>>} */
  settings = () => this.get(['settings']);
  /** @type {(name: string) => Promise<Queue>} */
  queue = (name) => this.get(['queues', name]);
  /** @type {(query: Query) => Promise<Ranking<'queues', RankedQueue>>} */
  rankQueues = (query) => this.get(['rankings', 'queues'], query);
  /** @type {(name: string) => Promise<ErrorGroups>} */
  errorGroups = (name) => this.get(['queues', name, 'errors']);
  /** @type {(name: string, query: Query) => Promise<Paged<'tenants', Tenant>>} */
  tenants = (name, query) => this.get(['queues', name, 'tenants'], query);
  /** @type {(name: string) => Promise<Topic>} */
  topic = (name) => this.get(['topics', name]);
  /** @type {(query: Query) => Promise<Paged<'topics', string>>} */
  topicNames = (query) => this.get(['topics'], query);
  /** @type {(name: string) => Promise<Group>} */
  group = (name) => this.get(['groups', name]);
  /** @type {(query: Query) => Promise<Ranking<'groups', RankedGroup>>} */
  rankGroups = (query) => this.get(['rankings', 'groups'], query);
  /** @type {(query: Query) => Promise<Explanation>} */
  why = (query) => this.get(['why'], query);
  /** @type {(query: Query) => Promise<Paged<'messages', Message>>} */
  retained = (query) => this.get(['retained'], { value_bytes: previewBytes, ...query });
  /** @type {(query: Query) => Promise<Paged<'schedules', Schedule>>} */
  schedules = (query) => this.get(['schedules'], query);
  /** @type {(name: string) => Promise<Schedule>} */
  schedule = (name) => this.get(['schedules', name]);
  /** @type {(query: Query) => Promise<Paged<'exchanges', Exchange>>} */
  exchanges = (query) => this.get(['exchanges'], query);
  /** @type {(name: string) => Promise<Exchange>} */
  exchange = (name) => this.get(['exchanges', name]);
  /** @type {(name: string) => Promise<{bindings: Binding[]}>} */
  bindings = (name) => this.get(['exchanges', name, 'bindings']);
  /** @type {() => Promise<string[]>} */
  subjects = () => this.get(['schemas', 'subjects']);
  /** @type {(subject: string) => Promise<number[]>} */
  versions = (subject) => this.get(['schemas', 'subjects', subject, 'versions']);
  /** @type {(subject: string, version: number) => Promise<Schema>} */
  schema = (subject, version) => this.get(['schemas', 'subjects', subject, 'versions', String(version)]);
  /** @type {(subject: string) => Promise<SchemaConfig>} */
  schemaConfig = (subject) => this.get(['schemas', 'config', subject]);
  /** @type {() => Promise<QuotaStatus>} */
  quotas = () => this.get(['quotas']);
  /** @type {(query: Query) => Promise<Paged<'namespaces', string>>} */
  namespaces = (query) => this.get(['ns'], query);
  /** @type {(name: string) => Promise<Namespace>} */
  placement = (name) => this.get(['ns', name]);
  /** @type {() => Promise<User>} */
  whoAmI = () => this.get(['whoami']);
  /** @type {(query: Query) => Promise<Paged<'users', User>>} */
  users = (query) => this.get(['users'], query);
  /** @type {(name: string) => Promise<User>} */
  user = (name) => this.get(['users', name]);
  /** @type {(query: Query) => Promise<Paged<'roles', Role>>} */
  roles = (query) => this.get(['roles'], query);
  /** @type {(name: string) => Promise<Role>} */
  role = (name) => this.get(['roles', name]);
  /** @type {(checks: {action: string, name?: string}[], whose?: object) => Promise<AccessReport>} */
  access = (checks, whose) => this.post(['access'], { namespace: this.namespace, checks, ...whose });
  /** @type {(query: Query) => Promise<Paged<'events', AuditEvent>>} */
  audit = (query) => this.get(['audit'], query);
  /** @type {(query: Query) => Promise<Paged<'connections', Connection>>} */
  connections = (query) => this.get(['connections'], query);
  /** @type {() => Promise<Cluster>} */
  cluster = () => this.get(['cluster']);

  /** @param {string} queue @param {Query} query */
  async browse(queue, query) {
    /** @type {Paged<'messages', QueuedMessage> & {extras?: Extras[]}} */
    const page = await this.get(['queues', queue, 'messages'], { value_bytes: previewBytes, extras: true, ...query });
    return { messages: withExtras(page), next: page.next_cursor };
  }

  /** @param {string} topic @param {string | number} partition @param {Query} query */
  async read(topic, partition, query) {
    /** @type {{messages: Message[], extras?: Extras[], next_offset: number}} */
    const page = await this.get(['topics', topic, 'partitions', String(partition), 'messages'], { value_bytes: previewBytes, extras: true, ...query });
    return { messages: withExtras(page), next: page.next_offset };
  }
}

/**
 * describe fetches each named object, but for those that have gone meanwhile.
 * @template T
 * @param {string[]} names
 * @param {(name: string) => Promise<T>} fetchOne
 */
export async function describe(names, fetchOne) {
  const found = await Promise.all(names.map((name) => fetchOne(name).catch(unless('not_found', 'forbidden'))));
  return found.filter((one) => one !== undefined);
}
