// Purges and deletes. Each names a number, and the broker refuses if more than that would go.

import { h } from '../dom.js';
import { count } from '../format.js';
import { ask } from '../parts/dialog.js';
import { field } from '../parts/form.js';
import { toast } from '../parts/notices.js';
import { unfinished } from '../parts/states.js';
import { go } from '../place.js';
import { asProblem } from '../problem.js';
import { scope, sweep } from './queuebulk.js';

/**
 * askBounded asks again, with the new number, if more have arrived. Only then does it offer to go without a bound, as a busy queue needs.
 * @param {{tally: () => Promise<number>, question: (n: number) => {title: string, text: string, verb: string}, discard: (atMost?: number) => Promise<void>}} job
 */
async function askBounded(job, again = false) {
  const agreed = await job.tally();
  const { text, ...question } = job.question(agreed);
  ask({
    ...question, tone: 'danger', wary: true,
    text: [again && h('p.notice.warning', { role: 'alert' }, 'More messages have arrived than you agreed to lose, so the broker refused.'), h('p', text, ' This cannot be undone.')],
    fields: again && field('Also those that arrive before I confirm', 'unbounded', { type: 'checkbox' }),
  }, async ({ unbounded }) => {
    try {
      await job.discard(unbounded ? undefined : agreed);
    } catch (error) {
      if (asProblem(error).code !== 'not_empty') throw error;
      await askBounded(job, true);
    }
  });
}

/** @param {Client} api @param {string} queue @param {import('./queuebulk.js').Choice} choice */
export const askPurge = (api, queue, choice) => askBounded({
  tally: () => sweep(api, queue, 'purge', { ...choice, dry_run: true }),
  question: (n) => ({ title: `Purge ${count(n, `${choice.state ?? 'unfinished'} message`)}?`, text: `Those of “${queue}” ${scope(choice)} are removed.`, verb: 'Purge' }),
  discard: async (atMost) => toast(`Purged ${count(await sweep(api, queue, 'purge', { ...choice, at_most: atMost }), 'message')}.`),
});

/** @param {Client} api @param {string} queue */
export const askDelete = (api, queue) => askBounded({
  tally: async () => unfinished((await api.queue(queue)).counts),
  question: (n) => ({ title: `Delete “${queue}”?`, text: n ? `Its ${count(n, 'unfinished message')} will be lost.` : 'It has no unfinished messages.', verb: 'Delete' }),
  discard: async (atMost) => {
    await api.remove(['queues', queue], { at_most: atMost });
    toast(`Deleted “${queue}”.`);
    go(['queues']);
  },
});
