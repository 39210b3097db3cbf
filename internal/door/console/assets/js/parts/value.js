// Shows a message's bytes: as indented JSON, as text, or in hexadecimal.

import { h } from '../dom.js';
import { size } from '../format.js';
import { copyButton } from './empty.js';

const mostShown = 64 * 1024;

const hex = (base64, most) =>
  [...atob(base64.slice(0, 4 * Math.ceil(most / 3)))].map((char) => char.charCodeAt(0).toString(16).padStart(2, '0')).join(' ');

// text is an object's key or value, from whichever of its two forms it has.
export function text(object, name, most = 300) {
  const base64 = object[name + '_base64'];
  return base64 === undefined ? (object[name]?.slice(0, most) ?? undefined) : hex(base64, most / 3);
}

export function valueView(message) {
  const binary = message.value_base64 !== undefined;
  const whole = binary ? message.value_base64 : (message.value ?? '');
  const bytes = binary ? atob(whole).length : new Blob([whole]).size;
  const shown = text(message, 'value', mostShown) ?? '';
  const clipped = binary ? shown.length < 3 * bytes - 1 : shown.length < whole.length;
  const json = !binary && !clipped && isJSON(shown);
  return h('section',
    h('h3.row', `Value · ${message.value === null ? 'null' : size(bytes)}${json ? ' · JSON' : ''}${binary ? ' · not text' : ''}${clipped ? ' · only its start is shown' : ''}`,
      copyButton(binary ? 'Copy the value as base64' : 'Copy the value', whole)),
    h('pre.value', { tabindex: 0 }, json ? indent(shown) : shown));
}

function isJSON(source) {
  try {
    return typeof JSON.parse(source) === 'object';
  } catch {
    return false;
  }
}

// indent moves only white space. Parsing and writing again would round long numbers.
function indent(source) {
  const tokens = source.match(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g);
  let depth = 0;
  const newline = (step = 0) => '\n' + '  '.repeat(Math.min((depth += step), 20));
  return tokens.map((token, i) => {
    if (token === '{' || token === '[') return token + newline(+1);
    if (token === '}' || token === ']') return newline(-1) + token;
    if (token === ',') return token + newline();
    if (token === ':') return ': ';
    if (tokens[i + 1] === ':') return token;
    return h('span.toned', { class: token[0] === '"' ? 'good' : 'pending' }, token);
  });
}
