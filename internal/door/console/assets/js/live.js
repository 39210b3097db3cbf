// Keeps what a page shows fresh, for as long as it is shown.

import { Client } from './api.js';
import { Cell } from './cell.js';
import { loginEnded } from './login.js';
import { noteRead, silent, unready } from './outage.js';
import { place } from './place.js';
import { asProblem } from './problem.js';
import { useLayoutEffect, useRef, useState } from './preact/hooks.js';

const usualPeriod = 2000;
const longestRest = 15_000;

const changes = new Cell(0);

/** changed has everything read again, after an action. */
export const changed = () => changes.set(changes.value + 1);

/**
 * Until it is current, it has what was read for the inputs before, so that nothing flickers or loses the focus.
 * @template T
 * @typedef {{data?: T, problem?: import('./problem.js').Problem, current: boolean}} Live
 */

/**
 * useLive runs load whenever its inputs change, after each action, and again and again. With a period of Infinity it does not repeat.
 * @template T
 * @param {(api: Client) => Promise<T>} load
 * @param {unknown[]} inputs
 * @returns {Live<T>}
 */
export function useLive(load, inputs, period = usualPeriod) {
  const { namespace } = place.value;
  const key = JSON.stringify([namespace, period, inputs]);
  const [state, setState] = useState(/** @type {Omit<Live<T>, 'current'> & {key?: string}} */ ({}));
  const newest = useRef(load);
  newest.current = load;

  useLayoutEffect(() => {
    let call = new AbortController();
    let timer = 0;
    const halt = () => {
      clearTimeout(timer);
      call.abort();
    };
    const again = () => document.hidden || refresh();
    const onVisible = () => period < Infinity && again();

    async function refresh() {
      halt();
      if (silent.value || loginEnded.value) return;
      const { signal } = (call = new AbortController());
      const began = performance.now();
      let rest = period;
      try {
        const data = await newest.current(new Client(namespace, { signal }));
        if (signal.aborted) return;
        setState({ key, data });
        noteRead(newest);
        // A slow answer means a busy broker, which is then asked less often.
        rest = Math.max(period, Math.min(4 * (performance.now() - began), longestRest));
      } catch (error) {
        if (signal.aborted) return;
        const problem = asProblem(error);
        noteRead(newest, problem);
        // What was there before an outage is still worth reading; before a refusal, it is wrong.
        setState((old) => ({ key, problem, data: problem.isOutage && old.key === key ? old.data : undefined }));
        if (problem.isOutage) rest = usualPeriod / 2;
      }
      if (rest < Infinity) timer = setTimeout(period < Infinity ? again : refresh, rest);
    }

    const watches = [changes, silent, unready, loginEnded].map((cell) => cell.watch(refresh));
    document.addEventListener('visibilitychange', onVisible);
    refresh();
    return () => {
      halt();
      noteRead(newest);
      watches.forEach((end) => end());
      document.removeEventListener('visibilitychange', onVisible);
    };
  }, [key]);

  const current = state.key === key;
  return { data: state.data, problem: current ? state.problem : undefined, current };
}
