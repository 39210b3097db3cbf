// The quotas of the namespace, and those of the user.

import { component, h } from '../dom.js';
import { exactSize, number, size } from '../format.js';
import { useLive } from '../live.js';
import { action, primary } from '../parts/action.js';
import { bar, card, heading } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { Draft } from '../parts/draft.js';
import { field, wholeNumber } from '../parts/form.js';
import { toast } from '../parts/notices.js';
import { table } from '../parts/table.js';
import { trouble } from '../parts/trouble.js';

/** A role has quotas too, under a prefix. @param {Quotas} quotas @returns {Values} */
export const writtenQuotas = ({ stored_bytes: bytes, queues, connections, publish_rate: rate } = {}, prefix = '') => ({
  [prefix + 'stored_bytes']: bytes ? exactSize(Number(bytes)) : '', [prefix + 'queues']: String(queues ?? ''),
  [prefix + 'connections']: String(connections ?? ''), [prefix + 'publish_rate']: rate ?? '',
});

/** @param {Values} values @returns {Quotas} */
export const readQuotas = (values, prefix = '') => ({
  stored_bytes: values[prefix + 'stored_bytes'].trim() || undefined, queues: wholeNumber(prefix + 'queues', values[prefix + 'queues']),
  connections: wholeNumber(prefix + 'connections', values[prefix + 'connections']), publish_rate: values[prefix + 'publish_rate'].trim() || undefined,
});

/** @param {Values} values */
export const quotaFields = (values, prefix = '') =>
  [['Stored bytes', 'stored_bytes', 'Such as 10GiB.'], ['Most queues', 'queues'], ['Most connections', 'connections'], ['Publish rate', 'publish_rate', 'Such as 1000/s or 600/m.']]
    .map(([label, name, hint]) => field(label, prefix + name, { value: values[prefix + name], placeholder: 'no bound', hint, also: [name] }));

/** @param {Client} api */
async function askEdit(api) {
  const draft = new Draft(writtenQuotas(await api.quotas()));
  ask({ title: `Quotas of “${api.namespace}”`, text: 'They hold at once. Lowering one removes nothing.', verb: 'Save', fields: h('div.fields', quotaFields(draft.opened)) }, async (typed) => {
    await api.replace(['quotas'], (/** @type {Quotas} */ stored) => readQuotas(draft.merge(typed, writtenQuotas(stored))));
    toast('Saved.');
  });
}

/** @param {string} title @param {QuotaStatus} quotas */
function usage(title, { used, ...bounds }) {
  const rows = [
    { name: 'Stored bytes', used: used.stored_bytes, bound: Number(bounds.stored_bytes ?? 0), format: size },
    { name: 'Queues', used: used.queues, bound: bounds.queues ?? 0, format: number },
    { name: 'Connections', used: used.connections, bound: bounds.connections ?? 0, format: number },
  ];
  return card(title, '', table(rows, ({ name }) => name, [
    { title: 'Quota', cell: ({ name }) => name },
    { title: '', class: 'fill decor', cell: ({ used, bound }) => bound > 0 && bar([[used >= 0.9 * bound ? 'danger' : 'accent', Math.min(used, bound)]], bound) },
    { title: 'Used', class: 'number', cell: ({ used, format }) => format(used) },
    { title: 'Bound', class: 'number', cell: ({ bound, format }) => (bound ? format(bound) : h('span.muted', 'none')) },
  ]), h('footer', h('span', `Publish rate: ${bounds.publish_rate ?? 'no bound'}`), h('span', `${number(used.throttled)} slowed · ${number(used.refused)} refused`)));
}

export const quotasPage = component((/** @type {Page} */ { namespace, may }) => {
  const { data, problem } = useLive((api) => Promise.all([api.quotas(), may('administer') ? undefined : api.status()]), []);
  const own = data?.[1]?.user_quotas;
  return [
    heading({ title: 'Quotas', about: 'What all who use this namespace may take together. A role can also bound each of its users.' }, may('administer') && action('Edit', askEdit, primary)),
    data ? [usage(`Namespace ${namespace}`, data[0]), own && usage('Your own', own)] : trouble(problem),
  ];
});
