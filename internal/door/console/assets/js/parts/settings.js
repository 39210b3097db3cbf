// The settings of a queue or a topic, as forms and as a list. Both are made from the broker's table of settings.

import { component, h } from '../dom.js';
import { capital, exactSize, sentence } from '../format.js';
import { useLive } from '../live.js';
import { asProblem, mistake } from '../problem.js';
import { facts } from './card.js';
import { ask, confirm } from './dialog.js';
import { Draft, nest, valueAt } from './draft.js';
import { field, headers, lines, wholeNumber } from './form.js';
import { alarm, toast } from './notices.js';

/** @typedef {'queue' | 'topic'} Kind */

/** @param {string} path */
const labelOf = (path) => capital(path.replace(/^config\./, '').replace(/[_.]/g, ' ').replace(/\b(ttl|url)\b/, (word) => word.toUpperCase()));

/**
 * The table says only that these are lists. Each is typed as text of its own kind.
 * @type {Record<string, {how: string, placeholder: string, none: unknown, also?: string[], write: (value: never) => string, read: (text: string, kept: string[]) => unknown}>}
 */
const lists = {
  filters: {
    how: 'One a line. * is one level, # is the rest, and a leading ! excludes.', placeholder: 'orders/*/created', none: [], also: ['filter'],
    write: (/** @type {string[]} */ filters) => filters.join('\n'),
    // A filter may begin or end with a space, and keeps it unless its line was edited.
    read: (text, kept) => text.split('\n').flatMap((line) => (line && kept.includes(line) ? line : lines(line))),
  },
  match_headers: {
    how: 'One a line. Repeat a header for each value.', placeholder: 'tier: gold', none: {},
    write: (/** @type {Record<string, string[]>} */ match) => Object.entries(match).flatMap(([key, all]) => all.map((value) => `${key}: ${value}`)).join('\n'),
    read: (text) => Object.fromEntries([...Map.groupBy(headers('match_headers', text), ({ key }) => key)].map(([key, all]) => [key, all.map(({ value }) => value)])),
  },
  'push.headers': {
    how: 'One a line. Write “none” to remove them.', placeholder: 'Authorization: Bearer …', none: {},
    write: () => '',
    read: (text) => (text.trim() === 'none' ? {} : Object.fromEntries(headers('push.headers', text).map(({ key, value }) => [key, value]))),
  },
  dead_letter: {
    how: 'Write queue, topic or exchange with its name, and “on” with any of failed, expired and dropped.', placeholder: 'queue: billing-dead\non: failed, expired', none: {},
    also: ['dead_letter.on', 'dead_letter.queue', 'dead_letter.topic', 'dead_letter.exchange'],
    write: (/** @type {DeadLetter} */ target) => Object.entries(target).map(([key, value]) => `${key}: ${[value].flat().join(', ')}`).join('\n'),
    read: readDeadLetter,
  },
};

/** @param {string} text */
function readDeadLetter(text) {
  const parts = lines(text).map((line) => {
    const [, key, value] = line.match(/^(queue|topic|exchange|on)\s*:\s*(.+)$/) ?? [];
    if (!key) throw mistake('dead_letter', `“${line}” says neither where nor when: write queue: NAME, topic: NAME, exchange: NAME or on: failed.`);
    return [key, key === 'on' ? value.split(/[\s,]+/) : value];
  });
  if (parts.length > 0 && parts.every(([key]) => key === 'on')) throw mistake('dead_letter', 'Say where they go too, as in queue: NAME.');
  // Left out, the reasons would stay as they were.
  return parts.length ? { on: ['failed'], ...Object.fromEntries(parts) } : {};
}

/** write is a setting as its field shows it. One that is off by default is left empty. @param {Setting} row @param {unknown} value */
function write(row, value) {
  if (value === undefined) return '';
  if (row.type === 'list') return lists[row.path].write(/** @type {never} */ (value));
  if (value === 0 || value === '0s') return !row.default || row.default === row.off ? '' : '0';
  return row.type === 'size' ? exactSize(Number(value)) : String(value);
}

/** read is the opposite. An empty field stands for the default. @param {Setting} row @param {string} typed @param {string} before */
function read(row, typed, before) {
  if (row.type === 'list') return lists[row.path].read(typed, before.split('\n'));
  if (row.type === 'text' || row.type === 'word') return row.secret ? typed : typed.trim();
  const text = typed.trim() || (row.default !== row.off && row.default) || '0';
  return row.type === 'count' ? wholeNumber(row.path, text) : text;
}

/** @param {Setting[]} rows @param {object} described */
const written = (rows, described) => Object.fromEntries(rows.map((row) => [row.path, write(row, valueAt(described, row.path))]));

/** @param {Setting} row @param {Values} [values] Without them, it is of something new. */
function settingField(row, values) {
  const list = row.type === 'list' ? lists[row.path] : undefined;
  const help = sentence(row.help.replace('; {} for nowhere', ''));
  return field(labelOf(row.path), row.path, {
    value: values?.[row.path], rows: list && (row.path === 'filters' ? 4 : 2), wide: Boolean(list), also: [...(list?.also ?? []), row.path.replace(/^config\./, '')],
    options: row.choices && (values ? row.choices : [['', `${row.default} (default)`], ...row.choices]),
    type: row.secret && !list ? 'password' : undefined, autocomplete: row.secret ? 'new-password' : undefined,
    placeholder: row.secret && values?.['push.url'] ? 'kept, unless the URL changes' : (list?.placeholder ?? row.default),
    hint: [help, list?.how, row.off && row.off !== row.default && `0 is ${row.off}.`].filter(Boolean).join(' '),
  });
}

/**
 * askNew asks for a name and settings, of which all but the main ones are folded away.
 * @param {Client} api @param {Kind} kind @param {{main: string[], hint?: string}} options
 * @param {(name: string, settings: object) => Promise<void>} create
 */
export async function askNew(api, kind, { main, hint }, create) {
  const rows = (await api.settings())[kind];
  const fields = [
    field('Name', 'name', { required: true, hint }),
    h('div.fields', rows.filter((row) => main.includes(row.path)).map((row) => settingField(row))),
    h('details', h('summary', 'More settings'), h('div.fields', rows.filter((row) => !main.includes(row.path)).map((row) => settingField(row)))),
  ];
  ask({ title: `New ${kind}`, verb: 'Create', wide: true, fields }, (typed) =>
    create(typed.name, nest(rows.filter((row) => typed[row.path]).map((row) => [row.path, read(row, typed[row.path], '')]))));
}

/** mergeLines makes the user's additions and removals in the list as it is now. @param {string} opened @param {string} typed @param {string} stored */
function mergeLines(opened, typed, stored) {
  const [before, after, now] = [opened, typed, stored].map((text) => new Set(text.split('\n')));
  return [...[...after].filter((line) => now.has(line) || !before.has(line)), ...[...now].filter((line) => !before.has(line) && !after.has(line))].join('\n');
}

/** askEdit edits all the settings of a queue or a topic, or just some. @param {Client} api @param {Kind} kind @param {string} name @param {string[]} [only] */
export async function askEdit(api, kind, name, only) {
  const path = [kind + 's', name, 'alter'];
  const [table, first] = await Promise.all([api.settings(), api[kind](name)]);
  const rows = table[kind].filter((row) => only?.includes(row.path) ?? true);
  const opened = written(table[kind], first);
  const draft = new Draft(opened);
  const fields = h('div.fields', rows.map((row) => settingField(row, opened)));

  ask({ title: `${only ? 'Filters' : 'Settings'} of “${name}”`, verb: 'Save', wide: true, fields }, async (typed) => {
    const current = await api[kind](name);
    const stored = written(rows, current);
    const edited = rows.filter((row) => draft.edited(typed).includes(row.path));
    if (edited.length === 0) return true;
    const { filters, ...others } = typed;
    const merged = draft.merge(others, stored);
    if (filters !== undefined) merged.filters = mergeLines(opened.filters, filters, stored.filters);
    const change = {
      set: nest(edited.map((row) => [row.path, read(row, merged[row.path], stored[row.path])])),
      // The broker refuses a change that gets in between this read and the write.
      expected: nest(edited.filter((row) => !row.secret).map((row) => [row.path, valueAt(current, row.path) ?? lists[row.path]?.none ?? (row.type === 'text' ? '' : 0)])),
    };
    return save(api, path, change);
  });
}

/** save asks first if the broker finds that the change would discard messages. @param {Client} api @param {string[]} path @param {object} change */
async function save(api, path, change) {
  /** @type {{warning?: string}} */
  let answer;
  try {
    answer = await api.post(path, { ...change, if_lossless: true });
  } catch (error) {
    const { code, message } = asProblem(error);
    if (code === 'config_mismatch') throw mistake('', 'Someone else changed these settings at the same moment, so nothing was saved. Save again.');
    if (code !== 'not_empty') throw error;
    const text = `${sentence(message.replace(/: leave out if_lossless.*/, ''))} This cannot be undone.`;
    if (!(await confirm({ title: 'This change discards messages', text, verb: 'Discard and save' }))) return false;
    answer = await api.post(path, change);
  }
  if (answer.warning) alarm(`Saved. ${sentence(answer.warning)}`);
  else toast('Saved.');
  return true;
}

/** settingFacts lists the main settings, and any other that is not at its default. */
export const settingFacts = component((/** @type {{kind: Kind, described: object, main: string[], omit?: string[]}} */ { kind, described, main, omit = [] }) => {
  const rows = useLive((api) => api.settings(), [], Infinity).data?.[kind] ?? [];
  const values = written(rows, described);
  const shown = rows.filter(({ path, default: usual }) => !omit.includes(path) && (main.includes(path) || (values[path] && values[path] !== usual)));
  return facts(shown.map(({ path, off }) => [labelOf(path), values[path] && values[path] !== '0' ? values[path] : (off ?? 'none')]));
});
