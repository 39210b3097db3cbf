// Schedules: the list, and one with its next runs.

import { component, h } from '../dom.js';
import { count, number, sentence, span, zone } from '../format.js';
import { useLive } from '../live.js';
import { action, danger, primary } from '../parts/action.js';
import { badge, card, facts, heading } from '../parts/card.js';
import { ask } from '../parts/dialog.js';
import { Draft } from '../parts/draft.js';
import { empty } from '../parts/empty.js';
import { field, headers } from '../parts/form.js';
import { finder, useListing } from '../parts/listing.js';
import { headersOf, time } from '../parts/message.js';
import { toast } from '../parts/notices.js';
import { amount, nothing, rowLink, table } from '../parts/table.js';
import { absent } from '../parts/trouble.js';
import { source, text } from '../parts/value.js';
import { go, link } from '../place.js';

/** @param {Schedule} schedule */
const standing = ({ paused, error }) => (paused ? badge('warning', 'paused') : error && badge('danger', 'refused'));

/** @param {string} when */
const due = (when) => [time(when), h('span.muted', ` in ${span((Date.parse(when) - Date.now()) / 1000)}`)];

/** @param {Schedule} schedule */
const target = ({ message }) => (message.queue ? `queue ${message.queue}` : message.topic);

/** @type {Column<Schedule>[]} */
const columns = [
  { title: 'Schedule', class: 'fill', cell: (one) => [rowLink(link(['schedules', one.name]), one.name), ' ', standing(one), h('small.mono', target(one))] },
  { title: 'When', cell: ({ cron, timezone }) => [h('code', cron), h('small', timezone)] },
  { title: 'Next run', cell: ({ next }) => (next.length ? due(next[0]) : nothing()) },
  { title: 'Last run', class: 'muted', cell: ({ last_run: last }) => (last ? time(last) : nothing()) },
  { title: 'Runs', class: 'number', cell: ({ runs }) => amount(runs) },
];

export const schedulesPage = component((/** @type {Page} */ { query }) => [
  heading({ title: 'Schedules', about: 'Messages that the broker publishes at the times of a cron line.' }, finder('Find schedules'), action('New schedule', askNew, primary)),
  useListing(async (api, { cursor, limit }) => {
    const { schedules, next_cursor: next } = await api.schedules({ prefix: query.find, cursor, limit });
    return { rows: schedules, next };
  }, ({ rows }) => table(rows, ({ name }) => name, columns), () => empty('schedules', 'No schedules', 'A schedule publishes no time twice, across restarts and failovers.')).list,
]);

export const schedulePage = component((/** @type {Page} */ { name }) => {
  const { data: schedule, problem } = useLive((api) => api.schedule(name), []);
  if (!schedule) return absent('schedule', problem);
  const path = ['schedules', name];
  /** @param {Client} api */
  const run = (api) => ask({ title: `Run “${name}” now?`, text: `It publishes a real message to ${target(schedule)}. Its next times stay as they are.`, verb: 'Run' }, async () => {
    /** @type {PublishResult} */
    const result = await api.post([...path, 'run']);
    toast(`Published to ${count(result.queues, 'queue')}.`);
  });
  /** @param {Client} api */
  const remove = (api) => ask({ title: `Delete “${name}”?`, text: 'It will publish no more.', verb: 'Delete', tone: 'danger' }, () => api.remove(path).then(() => go(['schedules'])));
  return [
    heading({ title: name, parent: 'schedules', badge: standing(schedule) },
      action('Run now…', run), action(schedule.paused ? 'Resume' : 'Pause', (api) => api.post([...path, schedule.paused ? 'resume' : 'pause'])),
      action('Edit', (api) => askEdit(api, schedule)), action('Delete…', remove, danger)),
    schedule.error && h('p.notice.danger', `Its message is being refused. ${sentence(schedule.error)}`),
    h('div.halves',
      card('Next runs', zone, h('div.inset', schedule.paused ? h('p.muted', 'None while it is paused.') : h('ol.timeline', schedule.next.map((when) => h('li.scheduled', h('div.plainly', due(when))))))),
      card('Settings', '', h('div.inset.stack',
        facts([
          ['Cron', h('code', schedule.cron)], ['Time zone', schedule.timezone], ['Missed times', schedule.missed], ['Publishes to', target(schedule)],
          ['Runs', number(schedule.runs)], ['Last run', schedule.last_run && time(schedule.last_run)], ['Set by', schedule.user],
        ]),
        source(text(schedule.message, 'value') ?? '')))),
  ];
});

/** @param {Schedule} schedule @returns {Values} */
const written = ({ cron, timezone, missed, message }) => ({
  cron, timezone, missed, topic: message.topic ?? '', queue: message.queue ?? '', key: message.key ?? '', value: message.value ?? '',
  headers: headersOf({ topic: '', timestamp: '', ...message }).map((pair) => pair.join(': ')).join('\n'),
});

/** @param {Partial<Values>} values */
const fields = (values) => h('div.fields',
  field('Cron', 'cron', { required: true, value: values.cron, placeholder: '30 2 * * *', hint: 'Minute, hour, day, month and weekday. Or @daily, or @every 10s.' }),
  field('Time zone', 'timezone', { value: values.timezone ?? zone, hint: 'Such as UTC or Europe/Berlin.' }),
  field('Topic', 'topic', { value: values.topic, placeholder: 'reports/daily' }),
  field('Only to the queue', 'queue', { value: values.queue, placeholder: 'all that match' }),
  field('Key', 'key', { value: values.key, placeholder: 'none' }),
  field('Missed times', 'missed', { value: values.missed, options: [['once', 'publish the last'], ['all', 'publish all'], ['skip', 'skip']] }),
  field('Value', 'value', { rows: 4, wide: true, value: values.value }),
  field('Headers', 'headers', { rows: 2, wide: true, value: values.headers, placeholder: 'tier: gold' }));

/** settings keeps whatever the form does not show, or was not edited, as it is stored. @param {Values} values @param {string[]} edited @param {object} [stored] */
function settings({ cron, timezone, missed, ...typed }, edited, stored) {
  /** @type {Record<string, unknown>} */
  const message = { ...stored };
  for (const name of edited.filter((one) => ['topic', 'queue', 'key', 'value', 'headers'].includes(one))) {
    message[name] = name === 'headers' ? headers(name, typed[name]) : typed[name] || undefined;
    delete message[`${name}_base64`];
  }
  return { cron, timezone, missed, message };
}

/** @param {Client} api */
const askNew = (api) => ask({ title: 'New schedule', verb: 'Create', wide: true, fields: [field('Name', 'name', { required: true }), fields({})] }, async (typed) => {
  await api.create(['schedules', typed.name], settings(typed, Object.keys(typed)));
  go(['schedules', typed.name]);
});

/** @param {Client} api @param {Schedule} schedule */
function askEdit(api, schedule) {
  const draft = new Draft(written(schedule));
  ask({ title: `Edit “${schedule.name}”`, verb: 'Save', wide: true, fields: fields(draft.opened) }, async (typed) => {
    await api.replace(['schedules', schedule.name], (/** @type {Schedule} */ stored) => settings(draft.merge(typed, written(stored)), draft.edited(typed), stored.message));
    toast('Saved.');
  });
}
