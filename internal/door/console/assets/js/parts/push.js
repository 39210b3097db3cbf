// How a push queue's endpoint is doing.

import { h } from '../dom.js';
import { link } from '../place.js';
import { badge } from './card.js';
import { time } from './message.js';

/** @param {PushStatus | undefined} status */
export const endpointBadge = (status) => badge({ up: 'good', down: 'danger', untried: 'plain' }[status?.state ?? 'untried'], status?.state ?? 'untried');

/** @param {PushStatus['answers'][number]} answer */
export const answerBadge = ({ status }) => badge(status >= 200 && status < 300 ? 'good' : 'danger', status ? String(status) : 'no answer');

/** @param {PushStatus} status */
export const lastAnswers = ({ answers }) =>
  answers.length > 0 && h('section', h('h3', 'Last answers'), h('ol.answers', answers.map((answer) =>
    h('li', { key: answer.at + answer.message }, answerBadge(answer), h('a', { href: link(['lookup'], { id: answer.message }), title: 'Look up its message' }, time(answer.at)),
      answer.error && h('small.clamp', { title: answer.error }, answer.error)))));
