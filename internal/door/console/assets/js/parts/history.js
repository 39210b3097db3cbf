// Up to a day of a shard, a user's queues, one queue or a group.

import { component, h } from '../dom.js';
import { number, rate } from '../format.js';
import { useLive } from '../live.js';
import { place, remember } from '../place.js';
import { choices } from './card.js';
import { chart } from './chart.js';
import { trouble } from './trouble.js';

const spans = [['15m', '15 min'], ['2h', '2 hours'], ['24h', 'Day']];

/** @type {Record<Figure, import('./chart.js').Series>} */
const series = {
  published: { name: 'Published', tone: 'accent', figure: 'published' },
  received: { name: 'Received', tone: 'accent', figure: 'received' },
  completed: { name: 'Completed', tone: 'completed', figure: 'completed' },
  backlog: { name: 'Unfinished', tone: 'pending', figure: 'backlog' },
  lag: { name: 'Lag of groups', tone: 'scheduled', figure: 'lag' },
};

/**
 * With neither a queue nor a group it is of the namespace's whole shard, or with sum of the user's queues and groups. Beside is one more card.
 * @typedef {{queue?: string, group?: string, sum?: boolean, title?: string, beside?: Child}} Subject
 */

export const historyCharts = component((/** @type {Subject} */ { queue, group, sum, title = 'History', beside }) => {
  const span = place.value.query.span ?? '15m';
  const { data, problem } = useLive((api) => api.history({ queue, group, sum, span }), [span, sum], 5000);
  const points = data?.points ?? [];
  const rates = group ? [{ ...series.completed, name: 'Committed' }] : [queue || sum ? series.received : series.published, series.completed];
  const levels = group ? [{ ...series.lag, name: 'Behind' }] : queue ? [series.backlog] : [series.backlog, series.lag];
  return h('section.stack.history',
    h('div.row', h('h2.grow', title), choices('How far back', spans, span, (chosen) => remember({ span: chosen }))),
    problem && !problem.isOutage && trouble(problem),
    h('div.thirds',
      chart({ title: 'Throughput', points, series: rates, format: rate }),
      chart({ title: group ? 'Lag' : 'Backlog', points, series: levels, format: number }),
      beside));
});
