// Finds one message, and follows it through every queue.

import { component, h } from '../dom.js';
import { capital } from '../format.js';
import { useLive } from '../live.js';
import { card, heading, items } from '../parts/card.js';
import { command } from '../parts/command.js';
import { empty } from '../parts/empty.js';
import { field, form } from '../parts/form.js';
import { messageView } from '../parts/message.js';
import { errorView, remedies, stateBadge, timeline } from '../parts/standing.js';
import { trouble } from '../parts/trouble.js';
import { missedCard, queueLink, verdictItem, why } from '../parts/verdicts.js';
import { go, link } from '../place.js';
import { mistake } from '../problem.js';
import { useMay } from '../rights.js';

/** @param {Values} typed */
function find({ subject, key }) {
  if (key) return go(['lookup'], { topic: subject, key });
  if (!/^[0-9a-z]{32}$/.test(subject.trim())) throw mistake('subject', 'That is not a message id, which has 32 letters and digits. With a topic, give the key too.');
  go(['lookup'], { id: subject.trim() });
}

export const lookupPage = component((/** @type {Page} */ page) => {
  const { id, topic, key } = page.query;
  const asked = id ? { id } : topic && key ? { topic, key } : undefined;
  const { data, problem, current } = useLive(async (api) => asked && why(api, asked), [asked]);
  const fields = [
    field('Topic or message id', 'subject', { wide: true, required: true, value: id ?? topic, placeholder: 'orders/eu/created', focus: !asked, also: ['topic', 'id'] }),
    field('Key, with a topic', 'key', { value: key, placeholder: '123' }),
  ];
  const result = () => {
    if (!asked) return h('section.card', empty('lookup', 'Where is order 123?', 'Give a message’s id, or a topic and a key for the newest message that has both.', command('why', [], { topic: 'orders/eu/created', key: '123' })));
    if (problem?.code === 'not_found') return h('section.card', empty('lookup', 'No such message is stored', 'No queue holds it, and no created topic keeps it. It may be gone, or in another namespace.'));
    return current && data?.message ? explanation(page, data, data.message) : !problem && trouble(problem);
  };
  return [
    heading({ title: 'Look up', about: 'Find a message, and see what each queue has made of it.' }),
    h('div.card.inset', form({ inline: true, fields, verb: 'Find', submit: find, problem: problem?.code === 'not_found' ? undefined : problem })),
    result(),
  ];
});

const holder = component((/** @type {{page: Page, message: Message, verdict: Verdict, held: Standing}} */ { page, message, verdict: { queue, summary, behind }, held }) =>
  card(h('span.row', queueLink(queue), stateBadge(held)), useMay(page, 'manage_queue', queue) && remedies(queue, message, held.state), h('div.inset.stack',
    held.state === 'pending' && h('p.muted', capital(summary), ' ', behind && h('a', { href: link(['lookup'], { id: behind }) }, 'See that one')),
    errorView(held), timeline(held))));

/** @param {Page} page @param {Awaited<ReturnType<why>>} answer @param {Message} message */
function explanation(page, answer, message) {
  const { log, queues } = answer;
  const gone = queues.filter((verdict) => !verdict.held && verdict.inferred.matches);
  const { priority, expires_at: expires } = queues[0]?.held ?? {};
  /** @param {Client} api */
  const fetchWhole = async (api) => (await api.why({ id: message.id, limit: 1 })).message;
  return h('div.halves',
    card(message.topic, log && h('a', { href: link(['topics', log], { partition: message.partition, from: message.offset }) }, 'See it in the log'),
      h('div.inset.stack', messageView({ message: { ...message, priority, expires_at: expires }, fetchWhole }))),
    h('div.stack',
      queues.map((verdict) => verdict.held && holder({ key: verdict.queue, page, message, verdict, held: verdict.held })),
      gone.length > 0 && card('No longer held by', '', items(gone.map((verdict) => verdictItem(verdict, 'plain', 'gone', verdict.summary.replace(/^gone: /, ''))))),
      missedCard('Not wanted by', answer)));
}
