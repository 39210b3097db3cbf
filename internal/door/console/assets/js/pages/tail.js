// Shows messages as they are published.

import { useCell } from '../cell.js';
import { component, h } from '../dom.js';
import { count, moment, number, sentence } from '../format.js';
import { badge, card, heading } from '../parts/card.js';
import { empty } from '../parts/empty.js';
import { field, form } from '../parts/form.js';
import { keyColumn, openMessage, timeColumn, topicColumn } from '../parts/message.js';
import { table } from '../parts/table.js';
import { remember } from '../place.js';
import { asProblem } from '../problem.js';
import { startTail, stopTail, tail } from '../tail.js';
import { useLayoutEffect, useState } from '../preact/hooks.js';

/** @typedef {import('../tail.js').Entry} Entry */

const messageColumn = topicColumn((message) => openMessage(message, async (api) => (message.id ? (await api.why({ id: message.id, limit: 1 })).message : undefined)));

/** @param {Entry} entry */
const gapNote = ({ gap }) => gap && h('span.clamp.toned.warning.gap', `Gap: the connection was lost from ${moment(gap.from)} to ${moment(gap.to)}. What was published meanwhile is not shown.`);

/** @type {Column<Entry>[]} */
const columns = [timeColumn, messageColumn, keyColumn].map((column) =>
  ({ ...column, cell: (entry) => (entry.message ? column.cell(entry.message) : column === messageColumn && gapNote(entry)) }));

export const tailPage = component((/** @type {Page} */ { namespace, query, may }) => {
  const running = useCell(tail);
  const [frozen, freeze] = useState(/** @type {Entry[] | undefined} */ (undefined));
  const [problem, setProblem] = useState(/** @type {import('../problem.js').Problem | undefined} */ (undefined));
  // Few roles may hear everything, so only an admin's starts with that.
  const filter = query.filter ?? running?.filter ?? (may('administer') ? '#' : '');
  const where = query.filter ? (query.where ?? '') : (running?.where ?? '');
  useLayoutEffect(() => {
    if (filter && (running?.filter !== filter || running.where !== where)) startTail(namespace, filter, where).catch((error) => setProblem(asProblem(error)));
  }, []);

  const controls = form({
    inline: true, verb: 'Listen', problem,
    fields: [
      field('Filter', 'filter', { wide: true, required: true, value: filter, placeholder: 'orders/#' }),
      field('Selector', 'where', { value: where, placeholder: "tier = 'gold'", also: ['selector'] }),
    ],
    submit: (typed) => {
      setProblem(undefined);
      freeze(undefined);
      remember(typed);
      return startTail(namespace, typed.filter, typed.where);
    },
  });
  const output = (/** @type {import('../tail.js').Tail} */ { state, reason, entries, seen, dropped }) => {
    const shown = frozen ?? entries;
    // Tabbing into the list pauses it, or the row with the focus would run out of sight.
    const holdStill = (/** @type {KeyboardEvent} */ { key }) => key === 'Tab' && freeze(shown);
    const label = state === 'live' ? (frozen ? badge('warning', 'paused') : badge('good', 'live')) : badge('danger', state);
    const tally = count(seen, 'message') + (dropped ? `, and ${number(dropped)} too fast to follow` : '');
    return card([label, h('span.muted.aside', tally)],
      state !== 'ended' && [h('button', { onclick: () => freeze(frozen ? undefined : entries) }, frozen ? 'Resume' : 'Pause'), h('button', { onclick: stopTail }, 'Stop')],
      state !== 'live' && h('div.inset', h('p.notice.danger', reason ? sentence(reason) : 'The connection is lost, so messages are being missed. Trying again…')),
      shown.length > 0 ? h('div', { onkeyup: holdStill }, table(shown.toReversed(), (entry) => entry.number, columns))
        : state === 'live' && empty('tail', 'Waiting for messages', 'Only what is published from now on is shown. It goes on listening while you are on other pages.'));
  };
  return [
    heading({ title: 'Live tail', about: 'Watch messages go by. No queue is touched.' }),
    h('div.card.inset', controls),
    running ? output(running) : h('section.card', empty('tail', 'Not listening', 'Give a filter, and press Listen.')),
  ];
});
