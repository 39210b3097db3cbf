// Schemas: the list of subjects, and one with its versions.

import { describe } from '../api.js';
import { component, h } from '../dom.js';
import { count } from '../format.js';
import { useLive } from '../live.js';
import { action, danger, primary } from '../parts/action.js';
import { badge, card, facts, heading } from '../parts/card.js';
import { copyButton } from '../parts/command.js';
import { ask } from '../parts/dialog.js';
import { Draft } from '../parts/draft.js';
import { empty } from '../parts/empty.js';
import { field } from '../parts/form.js';
import { finder, slice, useListing } from '../parts/listing.js';
import { toast } from '../parts/notices.js';
import { rowLink, table } from '../parts/table.js';
import { absent } from '../parts/trouble.js';
import { source } from '../parts/value.js';
import { go, link } from '../place.js';
import { asProblem, mistake, Problem } from '../problem.js';
import { useMay } from '../rights.js';

const modes = ['BACKWARD', 'BACKWARD_TRANSITIVE', 'FORWARD', 'FORWARD_TRANSITIVE', 'FULL', 'FULL_TRANSITIVE', 'NONE'];

export const schemasPage = component((/** @type {Page} */ { query: { find = '' }, may }) => [
  heading({ title: 'Schemas', about: 'What the values of a topic look like, version by version.' },
    finder('Find subjects', 'Name contains…'), may('manage_topic') && action('New subject', (api) => askVersion(api), primary)),
  useListing(async (api, paging) => {
    const { rows, total } = slice((await api.subjects()).filter((subject) => subject.includes(find)), paging);
    return { total, rows: await describe(rows, async (subject) => ({ subject, versions: await api.versions(subject) })) };
  }, ({ rows }) => table(rows, ({ subject }) => subject, [
    { title: 'Subject', class: 'fill whole', cell: ({ subject }) => rowLink(link(['schemas', subject]), subject) },
    { title: 'Versions', class: 'number', cell: ({ versions }) => versions.length },
    { title: 'Latest', class: 'number', cell: ({ versions }) => versions.at(-1) },
  ]), () => empty('schemas', 'No schemas', 'A subject that is named after a topic can refuse the values that do not fit.'), 20).list,
]);

/** askVersion starts from the latest, or without one asks for a new subject. @param {Client} api @param {Schema} [latest] */
function askVersion(api, latest) {
  const fields = [
    !latest && field('Subject', 'subject', { required: true, hint: 'The name of its topic, such as orders.' }),
    field('Type', 'schemaType', { value: latest?.schemaType, options: [['JSON', 'JSON Schema'], ['AVRO', 'Avro'], ['PROTOBUF', 'Protobuf']] }),
    field('Schema', 'schema', { required: true, rows: 14, value: latest?.schema, placeholder: '{"type": "object"}' }),
  ];
  ask({ title: latest ? `New version of “${latest.subject}”` : 'New subject', verb: 'Register', wide: true, fields }, async ({ subject = latest?.subject ?? '', schemaType, schema }) => {
    // The broker would take it for that subject's next version, and validate publishes by it.
    if (!latest && (await api.subjects()).includes(subject)) throw mistake('subject', `“${subject}” already exists: open it to add a version, or choose another name.`);
    /** @type {Schema} */
    const made = await api.post(['schemas', 'subjects', subject, 'versions'], { schemaType, schema, references: latest?.references }).catch((error) => {
      const { code, message, field: about } = asProblem(error);
      if (about === 'name') throw mistake('subject', message);
      throw ['invalid', 'incompatible_schema'].includes(code) && !message.includes('\'s name') ? new Problem(code, message, { field: 'schema' }) : error;
    });
    toast(`That is version ${made.version}.`);
    go(['schemas', subject], { version: made.version });
  });
}

/** @param {Client} api @param {string} subject @param {SchemaConfig} config */
function askConfig(api, subject, config) {
  const draft = new Draft({ compatibility: config.compatibility, validate: config.validate ? 'on' : '' });
  const fields = [
    field('Compatibility', 'compatibility', { value: config.compatibility, options: modes, hint: 'What a new version is held to.' }),
    field('Refuse a publish whose value does not fit', 'validate', { type: 'checkbox', value: draft.opened.validate }),
  ];
  ask({ title: `Settings of “${subject}”`, verb: 'Save', fields }, async (typed) => {
    const changes = draft.edited(typed).map((name) => [name, name === 'validate' ? Boolean(typed[name]) : typed[name]]);
    if (changes.length) await api.put(['schemas', 'config', subject], Object.fromEntries(changes));
  });
}

export const subjectPage = component((/** @type {Page} */ page) => {
  const { name, query } = page;
  const manages = useMay(page, 'manage_topic', name);
  const { data, problem } = useLive(async (api) => {
    const [versions, config] = await Promise.all([api.versions(name), api.schemaConfig(name)]);
    const latest = versions[versions.length - 1];
    return { versions, latest, config, shown: await api.schema(name, versions.find((version) => String(version) === query.version) ?? latest) };
  }, [query.version], 5000);
  if (!data) return absent('subject', problem);
  const { versions, latest, config, shown } = data;
  /** @param {string} what @param {string[]} more @param {boolean} isAll @returns {(api: Client) => void} */
  const remove = (what, more, isAll) => (api) =>
    ask({ title: `Delete ${what}?`, text: 'Values that name it by its id can no longer be decoded. This cannot be undone.', verb: 'Delete', tone: 'danger' },
      () => api.remove(['schemas', 'subjects', name, ...more]).then(() => go(isAll ? ['schemas'] : ['schemas', name])));
  return [
    heading({ title: name, parent: 'schemas' }, manages && [
      action('New version…', async (api) => askVersion(api, await api.schema(name, latest)), primary),
      action('Delete…', remove(`“${name}” with all of its versions`, [], true), danger),
    ]),
    h('div.split',
      card([`Version ${shown.version}`, h('span.muted.aside', `${shown.schemaType} · id ${shown.id}`)],
        [copyButton('Copy the schema', shown.schema), manages && action('Delete version…', remove(`version ${shown.version} of “${name}”`, ['versions', String(shown.version)], versions.length === 1), danger)],
        h('div.inset.stack', source(shown.schema), facts((shown.references ?? []).map((to) =>
          [to.name, h('a', { href: link(['schemas', to.subject], { version: to.version }) }, `${to.subject}, version ${to.version}`)])))),
      h('div.stack',
        card('Versions', count(versions.length, 'version'), h('div.bounded', table(versions.toReversed(), (version) => version, [
          { title: 'Version', class: 'fill whole', cell: (version) => [rowLink(link(['schemas', name], { version }), `Version ${version}`), ' ', version === shown.version && badge('accent', 'shown')] },
        ]))),
        card('Settings', manages && action('Edit', (api) => askConfig(api, name, config), { about: 'Edit the settings' }),
          h('div.inset', facts([['Compatibility', config.compatibility], ['Publishes', config.validate ? 'are validated' : 'are not validated']]))))),
  ];
});
