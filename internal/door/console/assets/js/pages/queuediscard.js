// Purges and deletes. Each names a number, and the broker refuses if more than that would go.

import { count } from '../format.js';
import { askBounded } from '../parts/discard.js';
import { toast } from '../parts/notices.js';
import { unfinished } from '../parts/states.js';
import { go } from '../place.js';
import { scope, sweep } from './queuebulk.js';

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
