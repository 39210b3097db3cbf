// Describes elements for Preact, which makes them and keeps them up to date. A string is only ever text.

import { createElement } from './preact/preact.js';

// Characters that would hide, or reorder the text around them.
const unseen = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/** @type {(child: Child) => Child} */
function spelled(child) {
  if (typeof child === 'string') return child.replace(unseen, (char) => '\\u' + char.charCodeAt(0).toString(16).padStart(4, '0'));
  return Array.isArray(child) ? child.map(spelled) : child;
}

/**
 * @typedef {{
 *   class?: string | false, onclick?: (event: MouseEvent) => unknown, onpointermove?: (event: PointerEvent) => unknown,
 *   onsubmit?: (event: SubmitEvent) => unknown, onkeydown?: (event: KeyboardEvent) => unknown, [name: string]: unknown,
 * }} Attributes
 */

/**
 * h('a.button.quiet', {href}, 'text', [more], condition && child). The attributes may be left out.
 * @param {string} selector
 * @param {(Attributes | Child)[]} rest
 * @returns {VNode}
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const attributes = /** @type {Attributes} */ (rest[0]?.constructor === Object ? rest.shift() : {});
  const children = /** @type {Child[]} */ (rest).map(spelled);
  return createElement(tag, { ...attributes, class: [...classes, attributes.class].filter(Boolean).join(' ') || undefined }, ...children);
}

/**
 * component lets a function use hooks, and be called like any other that returns elements.
 * @template {object} Props
 * @param {(props: Props) => Child} render
 * @returns {(props: Props & {key?: string}) => VNode}
 */
export const component = (render) => (props) => /** @type {VNode} */ (createElement(render, props));
