// Forms that show a refusal at its field, and keep what was typed.

import { component, h } from '../dom.js';
import { parseMoment, zone } from '../format.js';
import { changed } from '../live.js';
import { asProblem, mistake } from '../problem.js';
import { useContext, useId, useLayoutEffect, useRef, useState } from '../preact/hooks.js';
import { createContext, createElement } from '../preact/preact.js';
import { useBusy } from './action.js';
import { blame } from './blame.js';

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
/** @typedef {ReturnType<blame> | undefined} Fault */

const Faults = createContext(/** @type {Fault} */ (undefined));

/**
 * With rows it is a text area, and with options a choice of texts or of [value, text]. Also has the API's other names for it.
 * @typedef {{
 *   value?: string, hint?: Child, placeholder?: string, rows?: number, options?: (string | string[])[], type?: string,
 *   required?: boolean, wide?: boolean, focus?: boolean, also?: string[], autocomplete?: string,
 * }} FieldOptions
 */

const labelled = component((/** @type {FieldOptions & {label: string, name: string}} */ props) => {
  const { label, name, value = '', hint, rows, options, type, wide, also = [] } = props;
  const control = useRef(/** @type {HTMLInputElement | null} */ (null));
  const [fault, id] = [useContext(Faults), useId()];
  const error = fault?.field === name && fault.text;
  // The control holds what is typed, so that no refresh can undo it. Only a new value replaces that.
  useLayoutEffect(() => {
    if (!control.current) return;
    if (type === 'checkbox') control.current.checked = value === 'on';
    else if (control.current.value !== value && (value || !options)) control.current.value = value;
  }, [value]);
  return h('div.field', { class: [wide && 'wide', type === 'checkbox' && 'tick'].filter(Boolean).join(' ') },
    h('label', { for: id }, label),
    h(options ? 'select' : rows ? 'textarea.mono' : 'input', {
      ref: control, id, name, rows, type, placeholder: props.placeholder, autocomplete: props.autocomplete ?? 'off', autocapitalize: 'off', spellcheck: false,
      'aria-required': props.required, 'aria-invalid': Boolean(error), 'aria-describedby': `${id}-about`,
      'data-label': label, 'data-names': [name, ...also].join(' '), 'data-focus': props.focus || undefined,
    }, options?.map((option) => h('option', { value: [option].flat()[0] }, [option].flat().at(-1)))),
    h('div', { id: `${id}-about` }, error && h('small.error', { role: 'alert' }, error), hint && h('small', hint)));
});

/** Name it as the API does, and a refusal finds it. @param {string} label @param {string} name @param {FieldOptions} [options] */
export const field = (label, name, options) => labelled({ key: name, label, name, ...options });

/** @param {HTMLFormElement | null} element */
const controlsOf = (element) => [.../** @type {NodeListOf<Control>} */ (element?.querySelectorAll('[data-names]') ?? [])];

/** @param {Control} control */
const valueOf = (control) => (control instanceof HTMLInputElement && control.type === 'checkbox' && !control.checked ? '' : control.value);

/** @param {Control | undefined} control */
function reveal(control) {
  control?.closest('details')?.setAttribute('open', '');
  control?.focus();
}

/**
 * A form calls submit with its values, one call at a time. One that is eager does so whenever typing pauses.
 * Problem is a refusal of what was submitted earlier, as by a list that the form narrows.
 * @typedef {{
 *   fields: Child, submit: (values: Values, api: Client) => unknown, verb?: string, tone?: string, buttons?: Child,
 *   inline?: boolean, eager?: boolean, problem?: import('../problem.js').Problem,
 * }} FormOptions
 */

export const form = component((/** @type {FormOptions} */ { fields, submit, verb, tone = 'accent', buttons, inline, eager, problem }) => {
  const element = useRef(/** @type {HTMLFormElement | null} */ (null));
  const [own, setOwn] = useState(/** @type {Fault} */ (undefined));
  const [busy, run] = useBusy();
  const timer = useRef(0);
  useLayoutEffect(() => () => clearTimeout(timer.current), []);

  /** @param {unknown} error */
  const locate = (error) => blame(asProblem(error), controlsOf(element.current).map((control) =>
    ({ name: control.name, label: control.dataset.label ?? '', names: control.dataset.names?.split(' ') ?? [], typed: control.type === 'password' ? '' : control.value })));

  /** @param {boolean} asked The user has asked for it, and so is not in the middle of typing. */
  const send = (asked) => run(async (api) => {
    clearTimeout(timer.current);
    const controls = controlsOf(element.current);
    setOwn(undefined);
    try {
      const blank = controls.find((control) => control.ariaRequired === 'true' && !control.value.trim());
      if (blank) throw mistake(blank.name, 'This is needed.');
      await submit(Object.fromEntries(controls.map((control) => [control.name, valueOf(control)])), api);
    } catch (error) {
      const found = locate(error);
      setOwn(found);
      if (asked) reveal(controls.find(({ name }) => name === found.field));
    }
    // It may have written by a client of its own, or be a search that is wanted again.
    if (asked) changed();
  });

  const fault = own ?? (problem && !problem.isOutage ? locate(problem) : undefined);
  const notice = fault && !fault.field && h('p.notice.danger', { role: 'alert' }, fault.text);
  const last = (buttons || verb) && h('div.row.buttons', buttons, verb && h('button', { class: tone && `solid ${tone}`, 'aria-busy': busy }, verb));
  return h('form', {
    ref: element, class: inline ? 'inline' : 'stack', noValidate: true,
    onsubmit: (event) => {
      event.preventDefault();
      send(true);
    },
    oninput: () => {
      clearTimeout(timer.current);
      if (eager) timer.current = setTimeout(() => send(false), 200);
    },
  }, /** @type {VNode} */ (createElement(Faults.Provider, { value: fault }, fields)), inline ? [last, notice] : [notice, last]);
});

/** @param {string} text */
export const lines = (text) => text.split('\n').map((line) => line.trim()).filter(Boolean);

/** headers reads a field's lines of "key: value". @param {string} name @param {string} text */
export const headers = (name, text) =>
  lines(text).map((line) => {
    const colon = line.indexOf(':');
    if (colon < 1) throw mistake(name, `“${line}” is not a header: write key: value.`);
    return { key: line.slice(0, colon).trim(), value: line.slice(colon + 1).trim() };
  });

/** wholeNumber reads a field, of which an empty one is 0. @param {string} name @param {string} text */
export function wholeNumber(name, text) {
  if (!/^\d{0,15}$/.test(text.trim())) throw mistake(name, `“${text}” is not a whole number: write digits alone.`);
  return Number(text);
}

export const timeHint = `A time as the tables show it, in ${zone}, or how long ago, such as 15m.`;

/** pastTime reads a field that has that hint. @param {string} name @param {string} text */
export function pastTime(name, text) {
  const time = parseMoment(text.trim());
  if (!time) throw mistake(name, `“${text}” is not a time: write 14:30:00, 2026-01-31 14:30:00 or 15m.`);
  return time;
}
