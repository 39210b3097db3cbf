// Asks the broker whether it is there. A call cannot tell: one to a frozen broker just waits, as a long search does.

import { Cell } from './cell.js';

const period = 1500;
const patience = 3000;

/** The broker does not answer at all. */
export const silent = new Cell(false);
/** Why it answers but does not serve, as at a node that knows no leader. */
export const unready = new Cell('');

/** The reads that a ready node refuses for now, as those of a shard without a leader. Each has its reason. */
export const unserved = new Cell(/** @type {Map<object, string>} */ (new Map()));

/** The user may open the page that tells which nodes are down. */
export const seesNodes = new Cell(false);

/** noteRead tells how a reader's last call has ended. @param {object} reader @param {import('./problem.js').Problem} [problem] */
export function noteRead(reader, problem) {
  const reason = problem && ['unavailable', 'closed'].includes(problem.code) ? problem.message : undefined;
  if (unserved.value.get(reader) === reason) return;
  const reasons = new Map(unserved.value);
  if (reason) reasons.set(reader, reason);
  else reasons.delete(reader);
  unserved.set(reasons);
}

export async function watchBroker() {
  if (!document.hidden) await probe();
  setTimeout(watchBroker, silent.value || unready.value ? period / 3 : period);
}

async function probe() {
  try {
    const response = await fetch('readyz', { cache: 'no-store', signal: AbortSignal.timeout(patience) });
    /** @type {{detail?: string}} */
    const answer = await response.json(); // a proxy's page of apology is silence too
    unready.set(response.ok ? '' : (answer.detail ?? 'the broker is not ready'));
    silent.set(false);
  } catch {
    silent.set(true);
  }
}
