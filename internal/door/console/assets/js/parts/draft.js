// An edit of something that others may change meanwhile. Only what was edited is saved, and never over another's change unasked.

import { clip } from '../format.js';
import { mistake } from '../problem.js';

export class Draft {
  /** @param {Values} opened What the form showed at first. */
  constructor(opened) {
    this.opened = opened;
    /** What the user has been told of. */
    this.known = { ...opened };
  }

  /** edited names the fields that the user has changed. @param {Values} typed */
  edited(typed) {
    // A text area knows one kind of line end.
    return Object.keys(typed).filter((name) => typed[name] !== (this.opened[name] ?? '').replace(/\r\n?/g, '\n'));
  }

  /** merge lays the edits over what is stored now. It refuses a conflict once, so a second Save goes ahead. @param {Values} typed @param {Values} stored */
  merge(typed, stored) {
    const edited = this.edited(typed);
    const contested = edited.find((name) => stored[name] !== this.known[name] && stored[name] !== typed[name]);
    if (contested) {
      const theirs = (this.known[contested] = stored[contested]);
      throw mistake(contested, `Someone else has meanwhile changed this to ${theirs ? `“${clip(theirs, 300)}”` : 'nothing'}. Save again to replace that.`);
    }
    return { ...stored, ...Object.fromEntries(edited.map((name) => [name, typed[name]])) };
  }
}

/** valueAt follows a path such as "backoff.max". @param {unknown} object @param {string} path @returns {unknown} */
export const valueAt = (object, path) => path.split('.').reduce((at, name) => /** @type {Record<string, unknown> | undefined} */ (at)?.[name], object);

/** nest makes an object of such paths and their values. @param {[string, unknown][]} entries */
export function nest(entries) {
  /** @type {Record<string, unknown>} */
  const object = {};
  for (const [path, value] of entries) {
    const [outer, inner] = path.split('.');
    object[outer] = inner ? { .../** @type {object | undefined} */ (object[outer]), [inner]: value } : value;
  }
  return object;
}
