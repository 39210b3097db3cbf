// Decides what the map of the flow shows, and in which order. However many there are, each column has a bounded number of rows.

import { count } from '../format.js';
import { unfinished } from '../parts/states.js';

const mostSources = 12;
const direct = 'By name or binding';

/**
 * A stage is a queue or a group. Its sources are first levels of topics, and its rates messages a second.
 * @typedef {{key: string, name: string, queue?: Queue, sources: string[], arriving: number, leaving: number, waiting: number, consumers: number}} Stage
 */

/** @param {string} filter */
function firstLevel(filter) {
  const [level] = filter.split('/');
  return ['#', '>', '*', '+'].includes(level) ? 'Any topic' : `${level}/…`;
}

/** @param {RankedQueue} ranked @returns {Stage} */
export function queueStage({ queue, received, completed }) {
  const sources = queue.filters.filter((filter) => !filter.startsWith('!')).map(firstLevel);
  return {
    key: `queue ${queue.name}`, name: queue.name, queue, sources: sources.length ? [...new Set(sources)] : [direct],
    arriving: received, leaving: completed, waiting: unfinished(queue.counts), consumers: queue.consumers,
  };
}

/** @param {RankedGroup} group @returns {Stage} */
export const groupStage = ({ name, topics, committed, lag, members }) =>
  ({ key: `group ${name}`, name, sources: [...new Set(topics.map(firstLevel))], arriving: committed, leaving: committed, waiting: lag, consumers: members });

/**
 * layOut keeps the sources that feed the most, and folds the rest into one. It orders by names
 * and not by figures, so that rows stay put, and stages follow their sources, so that few lines cross.
 * @param {Stage[]} stages
 */
export function layOut(stages) {
  const uses = Map.groupBy(stages.flatMap((stage) => stage.sources), (source) => source);
  const byUse = [...uses.keys()].sort((a, b) => (uses.get(b)?.length ?? 0) - (uses.get(a)?.length ?? 0) || a.localeCompare(b));
  const kept = byUse.slice(0, byUse.length > mostSources ? mostSources - 1 : mostSources).sort((a, b) => Number(a === direct) - Number(b === direct) || a.localeCompare(b));
  const sources = kept.length < byUse.length ? [...kept, count(byUse.length - kept.length, 'other topic')] : kept;
  const rowOf = new Map(kept.map((source, row) => [source, row]));
  const placed = stages.map((stage) => {
    const from = [...new Set(stage.sources.map((source) => rowOf.get(source) ?? kept.length))];
    return { ...stage, from, middle: from.reduce((a, b) => a + b, 0) / Math.max(from.length, 1) };
  });
  return { sources, stages: placed.sort((a, b) => a.middle - b.middle || a.key.localeCompare(b.key)) };
}
