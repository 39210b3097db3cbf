// Publishes one message.

import { component, h } from '../dom.js';
import { count } from '../format.js';
import { badge, card, facts, heading } from '../parts/card.js';
import { field, form, headers, wholeNumber } from '../parts/form.js';
import { followLink } from '../parts/message.js';
import { link } from '../place.js';
import { mistake } from '../problem.js';
import { useState } from '../preact/hooks.js';

export const publishPage = component((/** @type {Page} */ { query, may }) => {
  const [outcome, setOutcome] = useState(/** @type {{result: PublishResult, typed: Values} | undefined} */ (undefined));
  const fields = [
    h('div.inline',
      field('Topic', 'topic', { wide: true, value: query.topic, placeholder: 'orders/eu/created', focus: !query.topic }),
      field('Key', 'key', { placeholder: 'none' })),
    // With the focus in a topic that is filled in, the Enter that led here could publish.
    field('Value', 'value', { rows: 8, placeholder: '{"id": 1}', focus: true }),
    field('Headers', 'headers', { rows: 2, value: query.headers, placeholder: 'tier: gold', hint: 'One a line.' }),
    h('div.inline',
      may('manage_queue') && field('Only to the queue', 'queue', { placeholder: 'all that match' }),
      field('Deliver after', 'deliver_after', { placeholder: 'at once, or 10m' }),
      field('TTL', 'ttl', { placeholder: 'none, or 1h' }),
      field('Priority', 'priority', { placeholder: '0 to 9' })),
    field('Keep it as the topic’s retained message', 'retain', { type: 'checkbox' }),
  ];
  /** @param {Values} typed @param {Client} api */
  const submit = async (typed, api) => {
    setOutcome(undefined);
    if (!typed.topic && !typed.queue) throw mistake('topic', 'This is needed.');
    const message = {
      ...Object.fromEntries(Object.entries(typed).filter(([, text]) => text)),
      headers: headers('headers', typed.headers), priority: wholeNumber('priority', typed.priority), retain: Boolean(typed.retain),
    };
    /** @type {{results: PublishResult[]}} */
    const { results } = await api.post(['publish'], { messages: [message] });
    setOutcome({ result: results[0], typed });
  };
  return [
    heading({ title: 'Publish', about: 'Send a message, and see who gets it.' }),
    h('div.split', h('div.card.inset', form({ fields, verb: 'Publish', submit })),
      h('div', { role: 'status' }, outcome ? describe(outcome.result, outcome.typed, may('subscribe')) : card('Outcome', '', h('p.inset.muted', 'The message is a real one: consumers will act on it.')))),
  ];
});

/** @param {PublishResult} result @param {Values} typed @param {boolean} mayLook */
function describe(result, { topic, headers, retain }, mayLook) {
  const verdict = result.stored ? badge('good', 'stored') : retain ? badge('good', 'retained') : result.subscribers ? badge('accent', 'live only') : badge('warning', 'nobody got it');
  return card('Outcome', verdict, h('div.inset.stack',
    facts([
      ['Reached', `${count(result.queues, 'queue')} and ${count(result.subscribers, 'subscription')}`],
      ['Place', result.offset === undefined ? undefined : `partition ${result.partition}, offset ${result.offset}`],
      ['Id', result.id && h('span.mono', result.id)],
    ]),
    mayLook && h('div.row', followLink(result) || h('a.button', { href: link(['routing'], { topic, headers }) }, 'Why not?'))));
}
