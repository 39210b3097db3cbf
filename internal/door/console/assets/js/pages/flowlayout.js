// Decides what the map of the flow shows, and in which order. However many there are, each column has a bounded number of rows.

import { count } from '../format.js';
import { unfinished } from '../parts/states.js';

const mostSources = 12;

/**
 * A source is the first level of some topics, an exchange, or something that stands for others. Its key has its kind and its name.
 * @typedef {{key: string, label: string, topic?: string, exchange?: string}} Source
 */

/**
 * A stage is a queue or a group. Its rates are messages a second.
 * @typedef {{key: string, name: string, queue?: Queue, sources: Source[], arriving: number, leaving: number, waiting: number, consumers: number}} Stage
 */

/** The keys sort topics first, then exchanges, then the rest. @type {Source} */
const direct = { key: '3', label: 'By its name' };

/** @param {string} filter @returns {Source} */
function firstLevel(filter) {
  const [level] = filter.split('/');
  return ['#', '>', '*', '+'].includes(level) ? { key: '0', label: 'Any topic' } : { key: `1 ${level}`, label: `${level}/…`, topic: level };
}

/** @param {Source[]} sources */
const distinct = (sources) => [...new Map(sources.map((source) => [source.key, source])).values()];

/** @param {RankedQueue} ranked @param {import('./flowsources.js').Bound[]} bindings @returns {Stage} */
export function queueStage({ queue, received, completed }, bindings) {
  const sources = distinct([
    ...queue.filters.filter((filter) => !filter.startsWith('!')).map(firstLevel),
    ...bindings.filter((binding) => binding.queue === queue.name).map(({ source }) => ({ key: `2 ${source}`, label: source, exchange: source })),
  ]);
  return {
    key: `queue ${queue.name}`, name: queue.name, queue, sources: sources.length ? sources : [direct],
    arriving: received, leaving: completed, waiting: unfinished(queue.counts), consumers: queue.consumers,
  };
}

/** @param {RankedGroup} group @returns {Stage} */
export const groupStage = ({ name, topics, committed, lag, members }) =>
  ({ key: `group ${name}`, name, sources: distinct(topics.map(firstLevel)), arriving: committed, leaving: committed, waiting: lag, consumers: members });

/**
 * layOut keeps the sources that feed the most, and folds the rest into one. It orders by names
 * and not by figures, so that rows stay put, and stages follow their sources, so that few lines cross.
 * @param {Stage[]} stages
 */
export function layOut(stages) {
  const uses = Map.groupBy(stages.flatMap((stage) => stage.sources), ({ key }) => key);
  const byUse = [...uses.values()].sort((a, b) => b.length - a.length || a[0].key.localeCompare(b[0].key)).map(([source]) => source);
  const kept = byUse.slice(0, byUse.length > mostSources ? mostSources - 1 : mostSources).sort((a, b) => a.key.localeCompare(b.key));
  /** @type {Source[]} */
  const sources = kept.length < byUse.length ? [...kept, { key: '4', label: count(byUse.length - kept.length, 'other') }] : kept;
  const rowOf = new Map(kept.map(({ key }, row) => [key, row]));
  const placed = stages.map((stage) => {
    const from = [...new Set(stage.sources.map(({ key }) => rowOf.get(key) ?? kept.length))];
    return { ...stage, from, middle: from.reduce((a, b) => a + b, 0) / Math.max(from.length, 1) };
  });
  return { sources, stages: placed.sort((a, b) => a.middle - b.middle || a.key.localeCompare(b.key)) };
}
