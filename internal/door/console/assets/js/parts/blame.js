// Finds the field that a refusal is about, and puts the refusal in the form's own words.

import { sentence } from '../format.js';

/** Names are those that the API has for it. @typedef {{name: string, label: string, names: string[], typed: string}} Suspect */

const quoted = /("(?:[^"\\]|\\.)*")/;
const path = /[A-Za-z_]\w*(?:\[\d+\]|\.[a-z_]\w*)*/g;

/** A plain word such as "topic" may be no field's name, and reads well as it is. @param {string} word */
const isCode = (word) => /[_.[]/.test(word);

/** @param {import('../problem.js').Problem} problem @param {Suspect[]} fields @returns {{field?: string, text: string}} */
export function blame(problem, fields) {
  if (problem.code === 'unauthenticated' && !fields.some(({ name }) => name === 'secret')) return { text: 'Your login had ended, so nothing was done. Try again.' };
  if (problem.code === 'mistake') return { field: fields.find(({ name }) => name === problem.field)?.name, text: problem.message };
  if (problem.isOutage) return { text: sentence(problem.message) };

  /** named knows messages[0].ttl as ttl. @param {string} word */
  const named = (word) => {
    const bare = word.replace(/\[\d+\]/g, '');
    return fields.find(({ names }) => names.includes(bare)) ?? fields.find(({ names }) => names.some((name) => bare.endsWith('.' + name)));
  };
  const message = problem.message.replace(/^query parameter /, '');
  // What is in quotes is the user's own text, and every other part is the broker's.
  const parts = message.split(quoted);
  const words = parts.filter((_, i) => i % 2 === 0).flatMap((part) => part.match(path) ?? []);
  // The first quotation often names the whole thing, and a later one the part that is wrong.
  const echoed = parts.map((part) => fields.find(({ typed }) => typed.split('\n').some((line) => line.trim() && JSON.stringify(line.trim()) === part))).findLast(Boolean);
  const leading = named(words[0] ?? '');
  const culprit = fields.find(({ name }) => name === problem.field) ?? leading ?? words.filter(isCode).map(named).find(Boolean) ?? echoed ?? words.map(named).find(Boolean);

  /** @param {string} word */
  const relabel = (word) => (isCode(word) && named(word) ? `“${named(word)?.label}”` : word);
  if (leading) parts[0] = parts[0].replace(/^[\w.[\]]+: /, '').replace(/^[\w.[\]]+(?= (cannot|must|is|has|needs) )/, `“${leading.label}”`);
  return { field: culprit?.name, text: sentence(parts.map((part, i) => (i % 2 ? part : part.replace(path, relabel))).join('')) };
}
