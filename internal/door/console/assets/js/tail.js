// The live tail's subscription. It belongs to the tab, so it goes on while the user is on another page.

import { Client } from './api.js';
import { Cell } from './cell.js';
import { loginEnded } from './login.js';
import { silent } from './outage.js';
import { place } from './place.js';
import { asProblem } from './problem.js';

const mostKept = 100;
const valueBytes = 16 * 1024;
const retryAfter = 500;

/**
 * @typedef {{number: number, message?: Message, gap?: {from: string, to: string}}} Entry
 * @typedef {{
 *   namespace: string, filter: string, where: string, state: 'live' | 'reconnecting' | 'ended', reason?: string,
 *   entries: Entry[], seen: number, dropped: number,
 * }} Tail
 */

/** However fast messages come, it changes only a few times a second. */
export const tail = new Cell(/** @type {Tail | undefined} */ (undefined));

let stop = new AbortController();
let numbered = 0;

export function stopTail() {
  stop.abort();
  tail.set(undefined);
}

place.watch(() => tail.value && tail.value.namespace !== place.value.namespace && stopTail());

/** startTail resolves once the broker has accepted the subscription. @param {string} namespace @param {string} filter @param {string} where */
export async function startTail(namespace, filter, where) {
  stopTail();
  const { signal } = (stop = new AbortController());
  /** @type {Tail} */
  const state = { namespace, filter, where, state: 'live', entries: [], seen: 0, dropped: 0 };
  const first = await subscribe(state, signal).catch((error) => (signal.aborted ? undefined : Promise.reject(error)));
  if (first) follow(state, first, signal);
}

/** A stream to a broker that has gone silent may never end by itself. @param {Tail} state @param {AbortSignal} signal */
async function subscribe({ namespace, filter, where }, signal) {
  const broken = new AbortController();
  const unwatch = silent.watch(() => silent.value && broken.abort());
  const api = new Client(namespace, { signal: AbortSignal.any([signal, broken.signal]) });
  try {
    return { response: await api.request('GET', ['subscribe'], { query: { filter, where, value_bytes: valueBytes } }), unwatch };
  } catch (error) {
    unwatch();
    throw error;
  }
}

/** @param {Tail} state @param {Awaited<ReturnType<subscribe>> | undefined} stream @param {AbortSignal} signal */
async function follow(state, stream, signal) {
  let timer = 0;
  const publish = () => {
    timer = 0;
    if (!signal.aborted) tail.set({ ...state, entries: [...state.entries] });
  };
  /** @param {Omit<Entry, 'number'>} entry */
  const add = (entry) => state.entries.push({ number: ++numbered, ...entry }) > mostKept && state.entries.shift();

  while (stream) {
    state.state = 'live';
    publish();
    let closed = false;
    for await (const block of blocks(stream.response)) {
      const [, name = 'message', data] = block.match(/^(?:event: (\w+)\n)?data: (.*)$/s) ?? [];
      closed ||= block === ': closed';
      if (name === 'dropped') {
        state.dropped += /** @type {{dropped: number}} */ (JSON.parse(data)).dropped;
      } else if (data) {
        state.seen++;
        add({ message: JSON.parse(data) });
      }
      timer ||= setTimeout(publish, 200);
    }
    stream.unwatch();
    const from = new Date().toISOString();
    state.state = 'reconnecting';
    publish();
    if (closed) state.reason = 'An admin, or the end of the login, has closed it.';
    stream = closed ? undefined : await reconnect(state, signal);
    if (stream) add({ gap: { from, to: new Date().toISOString() } });
  }
  state.state = 'ended';
  publish();
}

/** reconnect gives up only at a refusal that will not pass. @param {Tail} state @param {AbortSignal} signal */
async function reconnect(state, signal) {
  while (!signal.aborted) {
    await new Promise((resolve) => setTimeout(resolve, retryAfter));
    try {
      if (!silent.value && !loginEnded.value) return await subscribe(state, signal);
    } catch (error) {
      const problem = asProblem(error);
      if (problem.isOutage) continue;
      state.reason = problem.message;
      break;
    }
  }
  return undefined;
}

/** blocks yields the events of a stream until it ends or breaks. EventSource could not log in. @param {Response} response */
async function* blocks(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; ;) {
    const chunk = await reader?.read().catch(() => undefined);
    if (!chunk || chunk.done) return;
    const whole = (rest + chunk.value).split('\n\n');
    rest = whole.pop() ?? '';
    yield* whole;
  }
}
