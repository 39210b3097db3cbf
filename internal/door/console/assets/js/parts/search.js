// A search of messages: its fields, and the selector that the broker is given for them.

import { field } from './form.js';

/** @param {Partial<Values>} query */
export const searchOf = ({ key, topic, header, content, where }) => ({ key, topic, header, content, where });

/** @param {Partial<Values>} query */
export const searchFields = (query) => [
  field('Key', 'key', { value: query.key, placeholder: 'exactly' }),
  field('Topic contains', 'topic', { value: query.topic }),
  field('Header', 'header', { value: query.header, placeholder: 'tier: gold' }),
  field('Value contains', 'content', { value: query.content }),
  field('Selector', 'where', { value: query.where, placeholder: '$value.total > 100', also: ['selector'] }),
];

/** @param {string} text */
const literal = (text) => `'${text.replaceAll("'", "''")}'`;

/** @param {string} subject @param {string} text */
const contains = (subject, text) => `${subject} LIKE ${literal(`%${text.replace(/[!%_]/g, '!$&')}%`)} ESCAPE '!'`;

/** A name alone asks for any value. @param {string} text */
function hasHeader(text) {
  const [name, ...value] = text.split(':');
  return `"${name.trim().replaceAll('"', '""')}" ${value.length ? `= ${literal(value.join(':').trim())}` : 'IS NOT NULL'}`;
}

/** selectorOf is empty if nothing is searched for. The user's own comes first, so that an error's column is about right. @param {Partial<Values>} query */
export function selectorOf({ key, topic, header, content, where }) {
  const tests = [key && `$key = ${literal(key)}`, topic && contains('$topic', topic), header && hasHeader(header), content && contains('$value', content)].filter(Boolean);
  return tests.length ? [where && `(${where})`, ...tests].filter(Boolean).join(' AND ') : (where ?? '');
}
