// State that outlives a page, such as the login or the live tail.

import { useLayoutEffect, useState } from './preact/hooks.js';

/** @template T */
export class Cell {
  /** @type {Set<() => void>} */
  #watchers = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  set(value) {
    if (value === this.value) return;
    this.value = value;
    for (const watcher of [...this.#watchers]) watcher();
  }

  /** Returns the function that ends the watch. @param {() => void} watcher */
  watch(watcher) {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }
}

/**
 * useCell returns a cell's value, and draws the component again when that changes.
 * @template T
 * @param {Cell<T>} cell
 */
export function useCell(cell) {
  const [, redraw] = useState({});
  const drawn = cell.value;
  useLayoutEffect(() => {
    if (cell.value !== drawn) redraw({}); // a child's effect has run first
    return cell.watch(() => redraw({}));
  }, [cell]);
  return drawn;
}
