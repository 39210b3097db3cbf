// A command line to copy. It names its server and namespace, since the reader's shell may default to others.

import { h } from '../dom.js';
import { place } from '../place.js';
import { iconButton } from './icon.js';
import { toast } from './notices.js';

/** quote makes text one word of a shell's command line. @param {string} text */
const quote = (text) => (/^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

/** @param {string} verb Such as "queue peek". @param {string[]} operands @param {Values} [flags] */
export function command(verb, operands, flags) {
  const all = { ...flags, server: location.origin + location.pathname.replace(/\/$/, ''), namespace: place.value.namespace };
  const options = Object.entries(all).map(([name, value]) => `--${name}=${quote(value)}`);
  const words = operands.map(quote);
  // A name that starts with a dash would pass for a flag.
  return commandLine(['fanlog', verb, ...(operands.some((word) => word.startsWith('-')) ? [...options, '--', ...words] : [...words, ...options])].join(' '));
}

/** Each word is a block, since a line that broke after a flag's dashes would read as another command. @param {string} line */
export const commandLine = (line) =>
  h('div.command', h('code', line.split(' ').map((word, i) => [i > 0 && ' ', h('span', word)])), copyButton('Copy the command', line));

/** Browsers offer the clipboard only to pages on localhost or HTTPS. @param {string} label @param {string} text */
export const copyButton = (label, text) =>
  Boolean(navigator.clipboard) && iconButton('copy', label, () => navigator.clipboard.writeText(text).then(() => toast('Copied.')));
