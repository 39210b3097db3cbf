// A chart of a history, under its newest figures or those that are pointed at.

import { component, h } from '../dom.js';
import { moment } from '../format.js';
import { useState } from '../preact/hooks.js';
import { card } from './card.js';

/** ceiling is the next round number, so that the scale is steady and easy to read. @param {number} value */
function ceiling(value) {
  const tens = 10 ** Math.floor(Math.log10(value));
  return tens * ([1, 2, 4, 6, 8].find((step) => tens * step >= value) ?? 10);
}

/** @typedef {{name: string, tone: string, figure: Figure}} Series */
/** @typedef {{title: string, points: Point[], series: Series[], format: (n: number) => string}} ChartOptions */

export const chart = component((/** @type {ChartOptions} */ { title, points, series, format }) => {
  const [pointed, point] = useState(/** @type {number | undefined} */ (undefined));
  const last = points.length - 1;
  const chosen = points.at(Math.min(pointed ?? last, last));
  const top = ceiling(Math.max(1, ...series.flatMap(({ figure }) => points.map((one) => one[figure]))));
  /** @param {number} i */
  const x = (i) => ((100 * i) / Math.max(last, 1)).toFixed(2);

  /** @param {Series} one */
  const draw = ({ tone, figure }) => {
    const line = 'M' + points.map((one, i) => `${x(i)} ${(100 - (100 * one[figure]) / top).toFixed(2)}`).join('L');
    return h('g', { class: tone }, h('path.area', { d: `${line}V100H0z` }), h('path.line', { d: line }));
  };
  /** @param {PointerEvent} event */
  const onpointermove = ({ currentTarget, clientX }) => {
    const { left, width } = /** @type {Element} */ (currentTarget).getBoundingClientRect();
    point(Math.max(0, Math.round((last * (clientX - left)) / width)));
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = ({ key }) => key.startsWith('Arrow') && point(Math.max(0, Math.min(last, (pointed ?? last) + (key === 'ArrowLeft' ? -1 : 1))));
  const leave = () => point(undefined);

  return card(title, pointed !== undefined && chosen ? `at ${moment(chosen.time)}` : '', h('div.inset',
    h('div.legend', series.map(({ name, tone, figure }) => h('div.figure', { class: tone }, h('span.dot', name), h('strong', chosen ? format(chosen[figure]) : '–')))),
    last < 1 ? h('p.plot.muted', 'No history yet. A point comes every 10 s. Only the busiest queues and groups get any.') : [
      h('div.plot', { tabindex: 0, role: 'img', 'aria-label': `${title} over time. The arrow keys read it.`, onpointermove, onpointerleave: leave, onkeydown, onblur: leave },
        h('span', format(top)),
        h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' },
          h('path.grid', { d: 'M0 0H100M0 50H100M0 100H100' }), series.map(draw), pointed !== undefined && h('path.cursor', { d: `M${x(Math.min(pointed, last))} 0V100` }))),
      h('div.axis', h('span', moment(points[0].time)), h('span', moment(points[last].time))),
    ]));
});
