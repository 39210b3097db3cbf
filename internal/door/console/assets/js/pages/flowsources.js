// Reads what the map of the flow needs beyond the rankings: the bindings, and how fast created topics grow.

import { describe } from '../api.js';
import { sum } from '../format.js';
import { useLive } from '../live.js';
import { useRef } from '../preact/hooks.js';

// Bindings are listed by their exchange, so all are read to find those of a queue. That is bounded, and done seldom.
const mostExchanges = 100;
const mostBindings = 20_000;
const bindingsPeriod = 15_000;

/** @typedef {Binding & {source: string}} Bound */

/**
 * useBindings also tells whether it has left some out. It prefers the exchanges that have few.
 * @param {boolean} allowed
 * @returns {{bindings: Bound[], partial: boolean}}
 */
export const useBindings = (allowed) =>
  useLive(async (api) => {
    if (!allowed) return undefined;
    const { exchanges, next_cursor: more } = await api.exchanges({ limit: 1000 });
    const bound = exchanges.filter(({ bindings }) => bindings > 0).sort((a, b) => a.bindings - b.bindings);
    let room = mostBindings;
    const read = bound.slice(0, mostExchanges).filter(({ bindings }) => (room -= bindings) >= 0);
    const lists = await describe(read.map(({ name }) => name), async (source) => (await api.bindings(source)).bindings.map((binding) => ({ ...binding, source })));
    return { bindings: lists.flat(), partial: Boolean(more) || read.length < bound.length };
  }, [allowed], bindingsPeriod).data ?? { bindings: [], partial: false };

/** created keeps the names that are those of created topics. Asking for one that the user may not see would count as a refusal. @param {Client} api @param {string[]} names */
async function created(api, names) {
  if (names.length === 0) return [];
  const { topics, next_cursor: last } = await api.topicNames({ limit: 1000 });
  const later = last ? await Promise.all(names.filter((name) => !topics.includes(name)).map((prefix) => api.topicNames({ prefix, limit: 1 }))) : [];
  return names.filter((name) => topics.includes(name) || later.some((page) => page.topics[0] === name));
}

/**
 * useTopicRates has the messages a second of those topics that have a log, from their second reading on.
 * @param {string[]} names
 * @returns {Map<string, number>}
 */
export function useTopicRates(names) {
  const readings = useRef(/** @type {Map<string, {at: number, end: number}[]>} */ (new Map()));
  return useLive(async (api) => {
    const topics = await describe(await created(api, names), api.topic);
    const at = performance.now() / 1000;
    // A rate is over the last few seconds, as a queue's is.
    readings.current = new Map(topics.map(({ name, partition_offsets: partitions }) =>
      [name, [...(readings.current.get(name) ?? []).slice(-3), { at, end: sum(Object.values(partitions).map(({ latest }) => latest)) }]]));
    return new Map([...readings.current].filter(([, all]) => all.length > 1)
      .map(([name, all]) => [name, Math.max(0, all[all.length - 1].end - all[0].end) / (at - all[0].at)]));
  }, names).data ?? new Map();
}
