// Numbers, sizes and times, as people read them.

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number} n */
export const number = (n) => (n < 1e6 ? whole.format(Math.round(n)) : short.format(n));
/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${whole.format(n)} ${noun}${n === 1 ? '' : 's'}`;
/** @param {number} n */
export const rate = (n) => (n > 0 && n < 9.95 ? n.toFixed(1) : number(n)) + '/s';
/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** @param {string} text */
export const sentence = (text) => capital(text) + (/[.?!]$/.test(text) ? '' : '.');

/** clip keeps both ends, since keys and ids often differ only at the last. @param {string} text @param {number} most */
export const clip = (text, most) => (text.length <= most ? text : `${text.slice(0, most / 2).toWellFormed()}…${text.slice(1 - most / 2).toWellFormed()}`);

const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const value = bytes / 1024 ** power;
  return `${Number(value.toFixed(value < 100 ? 1 : 0))} ${units[power]}`;
}

/** exactSize is for a form, where a rounded size would be saved as another. @param {number} bytes */
export function exactSize(bytes) {
  const power = units.findLastIndex((_, i) => bytes % 1024 ** i === 0);
  return bytes === 0 ? '0' : `${bytes / 1024 ** power}${units[power]}`;
}

/** @type {Record<string, number>} */
const unitSeconds = { d: 86400, h: 3600, m: 60, s: 1, ms: 1e-3, µs: 1e-6, ns: 1e-9 };

/** seconds reads one of the API's durations, such as "1h30m". @param {string} duration */
export const seconds = (duration) => sum([...duration.matchAll(/([\d.]+)([a-zµ]+)/g)].map(([, n, unit]) => Number(n) * unitSeconds[unit]));

/** span writes seconds in their two largest units. @param {number} total */
export function span(total) {
  const parts = [total / 86400, (total / 3600) % 24, (total / 60) % 60, total % 60];
  const first = parts.findIndex((n) => n >= 1);
  if (first < 0) return '<1s';
  return [first, first + 1].filter((i) => parts[i] >= 1).map((i) => Math.floor(parts[i]) + 'dhms'[i]).join(' ');
}

/** Times are shown, and read, in this zone. */
export const zone = new Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Swedish is written as ISO 8601 is. @param {Date} date */
const dayAndClock = (date) => date.toLocaleString('sv').split(' ');

/** moment is in local time, with the date unless it is today's. @param {string} time */
export function moment(time) {
  const [day, clock] = dayAndClock(new Date(time));
  return day === dayAndClock(new Date())[0] ? clock : `${day} ${clock}`;
}

/**
 * parseMoment reads what moment writes, a date alone, a time with its zone, or how long ago. It returns what the API takes, or undefined.
 * @param {string} text
 */
export function parseMoment(text) {
  if (/^([\d.]+(ms|[smhd]))+$/.test(text)) return text;
  const found = text.match(/^(\d{4}-\d\d-\d\d)?[ T]?(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)?(Z|[+-]\d\d:\d\d)?$/);
  if (!found?.[1] && !found?.[2]) return undefined;
  const [, day = dayAndClock(new Date())[0], clock = '00:00', offset = ''] = found;
  const date = new Date(`${day}T${clock.replace(/^\d:/, '0$&')}${offset}`);
  // A browser takes 30 February for a day in March.
  return Number.isNaN(date.getTime()) || !new Date(day).toISOString().startsWith(day) ? undefined : date.toISOString();
}
