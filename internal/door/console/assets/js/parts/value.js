// Shows a message's bytes: as indented JSON, as text, or in hexadecimal.

import { h } from '../dom.js';
import { size } from '../format.js';
import { copyButton } from './command.js';

const mostShown = 64 * 1024;

/** @param {string} base64 @param {number} most */
const hex = (base64, most) =>
  [...atob(base64.slice(0, 4 * Math.ceil(most / 3)))].map((char) => char.charCodeAt(0).toString(16).padStart(2, '0')).join(' ');

/** text is a key or a value, from whichever of its two forms it has. @param {Bytes} object @param {'key' | 'value'} name */
export function text(object, name, most = mostShown) {
  const base64 = object[`${name}_base64`];
  return base64 === undefined ? (object[name]?.slice(0, most) ?? undefined) : hex(base64, most / 3);
}

/** @param {Bytes} message */
const blobOf = ({ value, value_base64: base64 }) => new Blob([base64 === undefined ? (value ?? '') : Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))]);

/** @param {Message} message */
function download(message) {
  const anchor = Object.assign(document.createElement('a'), { href: URL.createObjectURL(blobOf(message)), download: `${message.id ?? 'message'}.bin` });
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

/** A value that the broker has cut cannot be copied or downloaded, lest its start pass for the whole. @param {Message} message */
export function valueView(message) {
  const binary = message.value_base64 !== undefined;
  const held = message.value_base64 ?? message.value ?? '';
  const bytes = message.value_size ?? (binary ? atob(held).length : blobOf(message).size);
  const shown = text(message, 'value') ?? '';
  const isCut = message.value_size !== undefined;
  const clipped = isCut || (binary ? shown.length < 3 * bytes - 1 : shown.length < held.length);
  const json = !binary && !clipped && isJSON(shown);
  return h('section',
    h('div.row.caption',
      h('h3.grow', `Value · ${message.value === null ? 'null' : size(bytes)}${json ? ' · JSON' : ''}${binary ? ' · not text' : ''}${clipped ? ' · only its start is shown' : ''}`),
      !isCut && [copyButton(binary ? 'Copy the value as base64' : 'Copy the value', held), h('button.quiet', { onclick: () => download(message) }, 'Download')]),
    h('pre.value', { tabindex: 0 }, json ? indent(shown) : shown));
}

/** source shows a schema, or any other text that may be JSON. @param {string} content */
export const source = (content) => h('pre.value', { tabindex: 0 }, content.length <= mostShown && isJSON(content) ? indent(content) : content);

/** @param {string} content */
function isJSON(content) {
  try {
    return typeof JSON.parse(content) === 'object';
  } catch {
    return false;
  }
}

/** indent moves only white space. Parsing and writing again would round long numbers. @param {string} content */
function indent(content) {
  const tokens = content.match(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g) ?? [];
  let depth = 0;
  const newline = (step = 0) => '\n' + '  '.repeat(Math.min((depth += step), 20));
  return [...tokens].map((token, i) => {
    if (token === '{' || token === '[') return token + newline(+1);
    if (token === '}' || token === ']') return newline(-1) + token;
    if (token === ',') return token + newline();
    if (token === ':') return ': ';
    if (tokens[i + 1] === ':') return token;
    return h('span.toned', { class: token[0] === '"' ? 'good' : 'pending' }, token);
  });
}
