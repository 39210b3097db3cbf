// Buttons that do something, and do it once.

import { Client } from '../api.js';
import { component, h } from '../dom.js';
import { sentence } from '../format.js';
import { changed } from '../live.js';
import { place } from '../place.js';
import { asProblem } from '../problem.js';
import { useRef, useState } from '../preact/hooks.js';
import { alarm } from './notices.js';

/**
 * ignoreRepeats drops the second click of a double click, and an Enter that is held down. Being busy is not enough:
 * the broker often answers between the two, and the second would then hit Resume, or the button of a new dialog.
 */
export function ignoreRepeats() {
  /** @param {Event} event */
  const drop = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener('click', (event) => {
    if (event.detail > 1 && event.target instanceof Element && event.target.closest('button:not([data-repeats]), dialog')) drop(event);
  }, true);
  addEventListener('keydown', (event) => {
    if (event.repeat && event.key === 'Enter' && !(event.target instanceof HTMLTextAreaElement)) drop(event);
  }, true);
}

/**
 * useBusy runs one job at a time. If that has written anything, the page is read again.
 * @returns {[boolean, (job: (api: Client) => unknown) => Promise<void>]}
 */
export function useBusy() {
  const [shown, show] = useState(false);
  const busy = useRef(false);
  return [shown, async (job) => {
    if (busy.current) return;
    show((busy.current = true));
    const api = new Client(place.value.namespace);
    try {
      await job(api);
    } finally {
      show((busy.current = false));
      if (api.wrote) changed();
    }
  }];
}

/** @typedef {{tone?: string, about?: string}} Look Tone is its classes, and about its name where the label alone would not tell it from others. */

const button = component((/** @type {Look & {label: string, act: (api: Client) => unknown}} */ { label, act, tone, about }) => {
  const [busy, run] = useBusy();
  const onclick = () => run(act).catch((error) => alarm(sentence(asProblem(error).message)));
  return h('button', { type: 'button', class: tone, 'aria-label': about, 'aria-busy': busy, onclick }, label);
});

/** action is a button that reports a refusal. @param {string} label @param {(api: Client) => unknown} act @param {Look} [look] */
export const action = (label, act, look) => button({ label, act, ...look });

export const primary = { tone: 'solid accent' };
export const danger = { tone: 'danger' };
