// Dialogs. The browser traps the focus, closes them on Escape, and gives the focus back.

import { Cell, useCell } from '../cell.js';
import { component, h } from '../dom.js';
import { useLayoutEffect, useRef } from '../preact/hooks.js';
import { form } from './form.js';
import { iconButton } from './icon.js';
import { notices } from './notices.js';

/**
 * One without onclose cannot be closed. Openers are what had the focus before it, and before each dialog below it.
 * @typedef {{key: string, kind: string, title: string, content: Child, onclose?: () => void, openers?: (Element | null)[]}} Dialog
 */

const stack = new Cell(/** @type {Dialog[]} */ ([]));
let opened = 0;

export const closeDialogs = () => stack.value.forEach((dialog) => dialog.onclose?.());
addEventListener('hashchange', closeDialogs);

/** open resolves once the dialog has closed. @param {string} kind @param {string} title @param {(close: () => void) => Child} content */
const open = (kind, title, content) =>
  new Promise((/** @type {(nothing?: undefined) => void} */ resolve) => {
    const key = String(++opened);
    const close = () => {
      stack.set(stack.value.filter((dialog) => dialog.key !== key));
      resolve();
    };
    const openers = [document.activeElement, ...(stack.value.at(-1)?.openers ?? [])];
    stack.set([...stack.value, { key, kind, title, content: content(close), onclose: close, openers }]);
  });

const modal = component((/** @type {{dialog: Dialog, isTop: boolean}} */ { dialog: { kind, title, content, onclose, openers = [] }, isTop }) => {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const [dialog, before] = [element.current, [document.activeElement, ...openers]];
    dialog?.showModal();
    /** @type {HTMLElement | null | undefined} */ (dialog?.querySelector('[data-focus]'))?.focus();
    // Once it is gone, for a browser gives the focus back only from a dialog that it closes itself.
    return () => queueMicrotask(() => {
      const opener = before.find((one) => one?.isConnected && one !== document.body);
      if (document.activeElement === document.body && opener instanceof HTMLElement) opener.focus();
    });
  }, []);
  return h('dialog', {
    ref: element, class: kind, 'aria-label': title,
    // Escape would also close the dialogs below, if a script has opened this one.
    onkeydown: (event) => !onclose && event.key === 'Escape' && event.preventDefault(),
    onclose: () => (onclose ? onclose() : element.current?.showModal()),
    onclick: ({ target }) => kind === 'drawer' && target === element.current && onclose?.(),
  }, content, isTop && notices({}));
});

/** dialogs shows those that are open. The notices go inside the topmost, since all else is behind it and takes no click. */
export const dialogs = component((/** @type {{above?: Dialog}} */ { above }) => {
  const all = [...useCell(stack), ...(above ? [above] : [])];
  return [all.map((dialog) => modal({ key: dialog.key, dialog, isTop: dialog === all.at(-1) })), all.length === 0 && notices({})];
});

/**
 * ask runs act once the user agrees, and stays open if that is refused or returns false. Without fields,
 * or if it is wary, the focus starts on Cancel, so that a stray Enter destroys nothing.
 * @param {{title: string, text?: Child, fields?: Child, verb: string, tone?: string, wide?: boolean, wary?: boolean}} question
 * @param {(values: Values) => unknown} act
 */
export function ask({ title, text, fields, verb, tone, wide, wary = !fields }, act) {
  open(wide ? 'wide' : '', title, (close) => form({
    fields: [h('h2', title), text && h('div.muted.stack', text), fields], verb, tone,
    buttons: h('button', { type: 'button', onclick: close, 'data-focus': wary || undefined }, 'Cancel'),
    submit: async (values) => (await act(values)) === false || close(),
  }));
}

/** confirm is a question within another's act. It resolves to the answer. @param {{title: string, text: Child, verb: string}} question */
export async function confirm({ title, text, verb }) {
  let agreed = false;
  await open('', title, (close) => form({
    fields: [h('h2', title), h('p.muted', text)], verb, tone: 'danger',
    buttons: h('button', { type: 'button', onclick: close }, 'Cancel'),
    submit: () => {
      agreed = true;
      close();
    },
  }));
  return agreed;
}

/** drawer opens beside the page. Content is given the function that closes it. @param {string} title @param {(close: () => void) => Child} content */
export function drawer(title, content) {
  open('drawer', title, (close) => h('div.stack.sheet', h('header', h('h2', title), iconButton('close', 'Close', close)), content(close)));
}
