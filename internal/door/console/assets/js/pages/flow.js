// A live map: topics and exchanges to queues and groups, and those to their consumers.

import { component, h } from '../dom.js';
import { count, number, rate } from '../format.js';
import { useLive } from '../live.js';
import { badge, choices, heading } from '../parts/card.js';
import { empty } from '../parts/empty.js';
import { finder } from '../parts/listing.js';
import { endpointBadge } from '../parts/push.js';
import { trouble } from '../parts/trouble.js';
import { link, remember } from '../place.js';
import { useState } from '../preact/hooks.js';
import { groupStage, layOut, queueStage } from './flowlayout.js';
import { useBindings, useTopicRates } from './flowsources.js';

const mostQueues = 12;
const mostGroups = 4;
const measures = [['rate', 'Busiest'], ['backlog', 'Most backlog'], ['age', 'Oldest'], ['failed', 'Most failed']];

/** @typedef {import('./flowlayout.js').Stage} Stage */
/** @typedef {import('./flowsources.js').Bound} Bound */

export const flowPage = component((/** @type {Page} */ { query: { by = 'rate', find }, may }) => {
  const { data, problem } = useLive((api) => Promise.all([
    api.rankQueues({ by, contains: find, limit: mostQueues }),
    api.rankGroups({ by: by === 'rate' ? by : 'lag', contains: find, limit: mostGroups }),
  ]), [by, find]);
  const { bindings, partial } = useBindings(may('consume') && (may('declare_exchange') || may('publish_exchange') || may('bind_exchange')));
  const content = (/** @type {NonNullable<typeof data>} */ [{ queues, total }, { groups, total: groupTotal }]) => {
    if (total + groupTotal === 0) return empty('flow', find ? 'Nothing matches' : 'Nothing flows yet', find ? `No queue or group has “${find}” in its name.` : 'Queues and groups appear here, between their topics and their consumers.');
    return [
      map({ stages: [...queues.map((queue) => queueStage(queue, bindings)), ...groups.map(groupStage)], bindings }),
      h('footer', h('span', 'A line is as thick as its queue’s rate, which is over all of its sources.', partial && ' There are too many bindings to draw them all.'), h('span.row',
        may('consume') && h('a', { href: link(['queues'], { by, find }) }, `${queues.length} of ${count(total, 'queue')}`),
        may('use_group') && h('a', { href: link(['groups'], { by: by === 'rate' ? by : 'lag', find }) }, `${groups.length} of ${count(groupTotal, 'group')}`))),
    ];
  };
  return [
    heading({ title: 'Flow', about: 'From topics and exchanges, through queues and groups, to consumers.' },
      choices('Which to show', measures, by, (chosen) => remember({ by: chosen })), finder('Find queues and groups', 'Name contains…')),
    h('section.card', data ? content(data) : trouble(problem)),
  ];
});

/** Both ends are shares of the map's height. @param {number} from @param {number} to @param {number} perSecond @param {boolean} dim */
const line = (from, to, perSecond, dim) => h('path', {
  d: `M0 ${100 * from}C50 ${100 * from} 50 ${100 * to} 100 ${100 * to}`, class: [perSecond > 0 && 'moving', dim && 'dim'].filter(Boolean).join(' '),
  style: { '--width': `${1.25 + Math.min(1.5 * Math.log10(1 + perSecond), 7)}px` },
});

/** @param {Child} paths */
const lines = (paths) => h('div.lines', h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' }, paths));

const map = component((/** @type {{stages: Stage[], bindings: Bound[]}} */ props) => {
  const [pointed, point] = useState('');
  const { sources, stages } = layOut(props.stages);
  const rates = useTopicRates(sources.flatMap(({ topic }) => topic || []));
  const lit = stages.filter(({ key, from }) => key === pointed || from.some((row) => sources[row].key === pointed));
  /** @param {Stage} stage */
  const isDim = (stage) => lit.length > 0 && !lit.some(({ key }) => key === stage.key);
  /** @param {string} key */
  const pointing = (key) => ({ onpointerenter: () => point(key), onpointerleave: () => point(''), onfocus: () => point(key), onblur: () => point('') });
  /** @param {number} row @param {unknown[]} column */
  const middle = (row, column) => (row + 0.5) / column.length;

  return h('div.flow', { style: { '--rows': String(Math.max(stages.length, sources.length)), '--stages': String(stages.length) } },
    [sources.some(({ exchange }) => exchange) ? 'Topics and exchanges' : 'Topics', '', 'Queues and groups', '', 'Consumers'].map((title) => h('h3', title)),
    h('ol.sources', sources.map((source, row) => {
      const fed = stages.filter(({ from }) => from.includes(row));
      return h('li', { key: source.key },
        sourceNode(source, fed, rates.get(source.topic ?? ''), props.bindings, { ...pointing(source.key), class: fed.every(isDim) && 'dim' }));
    })),
    lines(stages.map((stage, row) => stage.from.map((from) => line(middle(from, sources), middle(row, stages), stage.arriving, isDim(stage))))),
    h('ol', stages.map((stage) => h('li', { key: stage.key }, stageNode(stage, { ...pointing(stage.key), class: isDim(stage) && 'dim' })))),
    lines(stages.map((stage, row) => line(middle(row, stages), middle(row, stages), stage.leaving, isDim(stage)))),
    h('ol', stages.map((stage) => h('li', { key: stage.key }, consumerNode(stage, isDim(stage))))));
});

/**
 * Only a created topic has a rate of its own. Another source has at least that of a queue which nothing else feeds.
 * @param {import('./flowlayout.js').Source} source @param {Stage[]} fed @param {number | undefined} measured @param {Bound[]} bindings
 * @param {import('../dom.js').Attributes} attributes
 */
function sourceNode({ label, topic = '', exchange }, fed, measured, bindings, attributes) {
  const least = Math.max(0, ...fed.filter(({ queue, sources }) => queue && sources.length === 1).map(({ arriving }) => arriving));
  const keys = bindings.filter(({ source, queue, key }) => source === exchange && key && fed.some((stage) => stage.queue?.name === queue)).map(({ key }) => key);
  const above = exchange ? bindings.filter((binding) => binding.exchange === exchange).map(({ source }) => source) : [];
  /** @param {string} word @param {(string | undefined)[]} names */
  const some = (word, names) => names.length > 0 && `${word} ${[...new Set(names)].slice(0, 10).join(', ')}`;
  const about = [
    measured === undefined ? least > 0 && `≥ ${rate(least)}` : rate(measured),
    some('by', keys) || `feeds ${number(fed.length)} of these`, some('from', above),
  ].filter(Boolean).join(' · ');
  const href = exchange ? link(['exchanges', exchange]) : measured !== undefined && link(['topics', topic]);
  // A link without an address, so that the element stays when its topic turns out to have a page.
  return h('a.node', { ...attributes, href, tabindex: 0 },
    h('div', h('strong.mono', { title: label }, label), exchange && badge('accent', 'exchange')), h('small', { title: about }, about));
}

/** @param {Stage} stage @param {import('../dom.js').Attributes} attributes */
function stageNode({ name, queue, sources, arriving, waiting }, attributes) {
  const failed = queue?.counts.failed ?? 0;
  const figures = queue ? `${rate(arriving)} in · backlog ${number(waiting)}` : `lag ${number(waiting)}`;
  return h('a.node', { ...attributes, href: link([queue ? 'queues' : 'groups', name]) },
    h('div', h('strong', { title: name }, name), !queue && badge('scheduled', 'group'), queue?.paused && badge('warning', 'paused'), failed > 0 && badge('danger', `${number(failed)} failed`)),
    h('small', figures, queue?.dead_letter?.queue && ` · dead to ${queue.dead_letter.queue}`),
    h('small.origin', `from ${sources.slice(0, 5).map(({ label }) => label).join(', ')}`));
}

/** @param {Stage} stage @param {boolean} dim */
function consumerNode({ queue, consumers, leaving, waiting }, dim) {
  const who = queue?.push?.url ? ['Webhook', endpointBadge(queue.push_status)]
    : consumers ? count(consumers, queue ? 'consumer' : 'member') : h('span.toned', { class: waiting > 0 ? 'warning' : 'plain' }, 'Nobody');
  return h('div.node', { class: dim && 'dim' }, h('div', who), h('small', `${rate(leaving)} done`));
}
