// The answer of GET /why.

import { h } from '../dom.js';
import { capital } from '../format.js';
import { link } from '../place.js';
import { badge, card, items } from './card.js';

const mostVerdicts = 200;

/** why resolves to the first verdicts, which are those that hold or match the message. @param {Client} api @param {Query} query */
export async function why(api, query) {
  const answer = await api.why({ ...query, limit: mostVerdicts + 1, value_bytes: 4096 });
  return { ...answer, queues: answer.queues.slice(0, mostVerdicts), more: answer.queues.length > mostVerdicts };
}

/** @param {string} name */
export const queueLink = (name) => h('a', { href: link(['queues', name]) }, name);

/** @param {Verdict} verdict @param {string} tone @param {string} label */
export const verdictItem = (verdict, tone, label, text = verdict.inferred.reason) =>
  ({ key: `queue ${verdict.queue}`, label: badge(tone, label), title: queueLink(verdict.queue), text: capital(text) });

/** @param {string} title @param {Awaited<ReturnType<why>>} answer */
export function missedCard(title, { queues, more }) {
  const missed = queues.filter((verdict) => !verdict.held && !verdict.inferred.matches);
  return [
    missed.length > 0 && card(title, '', items(missed.map((verdict) => verdictItem(verdict, 'plain', 'no match')))),
    more && h('p.muted', `Only the first ${mostVerdicts} queues are shown.`),
  ];
}
