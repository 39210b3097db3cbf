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

const refusals = {
  grown: 'More has arrived than you agreed to lose, so this was refused.',
  wide: 'Nothing was deleted yet. A wide namespace cannot hold a deletion to a number, so whatever arrives before you confirm will be lost too.',
};

/**
 * askBounded asks again, with the new amount, if more has arrived. Only then does it offer to go without a bound, as what is busy needs.
 * A wide namespace refuses the bound of a deletion, so there it asks again, to go without.
 * @template Amount @param {Job<Amount>} job @param {keyof typeof refusals} [refused]
 */
export async function askBounded(job, refused) {
  const agreed = await job.tally();
  const { text, name, ...question } = job.question(agreed);
  ask({
    ...question, tone: 'danger', wary: !name,
    text: [refused && h('p.notice.warning', { role: 'alert' }, refusals[refused]), h('p', text, ' This cannot be undone.')],
    fields: [
      name && field('Type its name to confirm', 'typed', { required: true }),
      refused === 'grown' && field('Also whatever arrives before I confirm', 'unbounded', { type: 'checkbox' }),
    ],
  }, async ({ typed, unbounded }) => {
    if (name && typed !== name) throw mistake('typed', `That is not “${name}”.`);
    try {
      await job.discard(unbounded || refused === 'wide' ? undefined : agreed);
    } catch (error) {
      const { code, message } = asProblem(error);
      const isWide = code === 'invalid' && message.includes('a wide namespace cannot have a deletion with');
      if (!isWide && code !== 'not_empty') throw error;
      await askBounded(job, isWide ? 'wide' : 'grown');
    }
  });
}
