// A dry run: where would a message go, and why not elsewhere?

import { component, h } from '../dom.js';
import { count } from '../format.js';
import { useLive } from '../live.js';
import { badge, card, heading, items } from '../parts/card.js';
import { command } from '../parts/command.js';
import { empty } from '../parts/empty.js';
import { field, form, headers } from '../parts/form.js';
import { missedCard, verdictItem, why } from '../parts/verdicts.js';
import { link, remember } from '../place.js';

export const routingPage = component((/** @type {Page} */ { query, may }) => {
  const { topic, headers: typed = '' } = query;
  const { data, problem } = useLive(async (api) =>
    (topic ? why(api, { topic, header: headers('headers', typed).map(({ key, value }) => `${key}:${value}`) }) : undefined), [topic, typed], Infinity);
  const controls = form({
    inline: true, eager: true, submit: remember, problem,
    fields: [
      field('Topic', 'topic', { wide: true, value: topic, placeholder: 'orders/eu/created', focus: true }),
      field('Headers', 'headers', { rows: 1, value: typed, placeholder: 'tier: gold', also: ['header'] }),
    ],
  });
  const publish = may('publish') && h('a', { href: link(['publish'], { topic, headers: typed }) }, 'Publish one');
  return [
    heading({ title: 'Routing', about: 'See where a message would go, and why not elsewhere.' }),
    h('div.card.inset', controls),
    data ? h('div.halves', data.refused ? refused(data) : reached(data, publish), h('div.stack', dropped(data), missedCard('It would not reach', data)))
      : !topic && h('section.card', empty('routing', 'Type a topic', 'Nothing is published. Each queue says whether it would take such a message, and by which filter.',
        command('why', [], { topic: 'orders/eu/created' }))),
  ];
});

/** @param {Explanation} answer */
function refused({ queues }) {
  const matching = queues.filter((verdict) => verdict.inferred.matches).toSorted((a, b) => Number(b.full === 'reject') - Number(a.full === 'reject'));
  return card('The publish would be refused', badge('danger', 'nobody gets it'),
    h('p.inset.muted', 'A queue that wants it is full, and so refuses it for every queue, topic and subscriber.'),
    items(matching.map((verdict) => (verdict.full === 'reject' ? verdictItem(verdict, 'danger', 'full') : verdictItem(verdict, 'plain', 'held up')))));
}

/** @param {Explanation} answer */
function dropped({ queues, refused }) {
  const full = queues.filter((verdict) => verdict.full === 'drop_newest');
  return !refused && full.length > 0 && card('It would be dropped by', '', items(full.map((verdict) => verdictItem(verdict, 'warning', 'full', verdict.summary))));
}

/** @param {Explanation} answer @param {Child} publish */
function reached({ log, subscribers, queues }, publish) {
  const list = [
    ...(log ? [{ key: 'log', label: badge('active', 'log'), title: h('a', { href: link(['topics', log]) }, log), text: 'This created topic stores it' }] : []),
    ...(subscribers ? [{ key: 'live', label: badge('accent', 'live'), title: count(subscribers, 'subscription'), text: 'Connected now, with a filter that matches' }] : []),
    ...queues.filter((verdict) => verdict.inferred.matches && verdict.full !== 'drop_newest')
      .map((verdict) => (verdict.full ? verdictItem(verdict, 'warning', 'full', verdict.summary) : verdictItem(verdict, 'good', 'queue'))),
  ];
  return card('It would reach', publish, list.length ? items(list) : empty('routing', 'Nobody', 'No queue, subscription or created topic would take it, so it would not be stored.'));
}
