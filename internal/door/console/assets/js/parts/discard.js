// Asks before something is destroyed, and destroys no more than the question named.

import { h } from '../dom.js';
import { asProblem, mistake } from '../problem.js';
import { ask } from './dialog.js';
import { field } from './form.js';

/**
 * Discard fails with not_empty if there is more than it is given. A question with a name has that typed to confirm.
 * @template Amount
 * @typedef {{
 *   tally: () => Promise<Amount>, question: (amount: Amount) => {title: string, text: string, verb: string, name?: string},
 *   discard: (atMost?: Amount) => Promise<void>,
 * }} Job
 */

/**
 * askBounded asks again, with the new amount, if more has arrived. Only then does it offer to go without a bound, as what is busy needs.
 * @template Amount @param {Job<Amount>} job
 */
export async function askBounded(job, again = false) {
  const agreed = await job.tally();
  const { text, name, ...question } = job.question(agreed);
  ask({
    ...question, tone: 'danger', wary: !name,
    text: [again && h('p.notice.warning', { role: 'alert' }, 'More has arrived than you agreed to lose, so this was refused.'), h('p', text, ' This cannot be undone.')],
    fields: [
      name && field('Type its name to confirm', 'typed', { required: true }),
      again && field('Also whatever arrives before I confirm', 'unbounded', { type: 'checkbox' }),
    ],
  }, async ({ typed, unbounded }) => {
    if (name && typed !== name) throw mistake('typed', `That is not “${name}”.`);
    try {
      await job.discard(unbounded ? undefined : agreed);
    } catch (error) {
      if (asProblem(error).code !== 'not_empty') throw error;
      await askBounded(job, true);
    }
  });
}
