// Icons, each one stroke on a grid of 24.

import { h } from '../dom.js';

/** @param {number} x @param {number} y @param {number} r */
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

/** @type {Record<string, string>} */
const paths = {
  overview: 'M3 20h18M4 15l5-6 4 4 7-8',
  queues: 'M3 8h4v8H3zM10 8h4v8h-4zM17 12h5M19 9l3 3-3 3',
  topics: 'M4 6h16M4 12h10M4 18h13',
  groups: circle(12, 6, 3) + circle(6, 17, 3) + circle(18, 17, 3),
  routing: 'M3 12h18M7 12c6 0 4-7 14-7M7 12c6 0 4 7 14 7',
  tail: circle(12, 12, 1.5) + 'M8 8a6 6 0 0 0 0 8M16 8a6 6 0 0 1 0 8M5 5a10 10 0 0 0 0 14M19 5a10 10 0 0 1 0 14',
  publish: 'M12 16V4M7 9l5-5 5 5M4 15v5h16v-5',
  lookup: circle(10.5, 10.5, 6.5) + 'M15.5 15.5L21 21',
  connections: circle(5, 12, 2.5) + circle(19, 12, 2.5) + 'M7.5 12h9',
  cluster: 'M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01',
  flow: 'M3 10h4v4H3zM17 4h4v4h-4zM17 16h4v4h-4zM7 12c6 0 4-6 10-6M7 12c6 0 4 6 10 6',
  deadletters: 'M3 6h18v12H3zM9.5 9.5l5 5M14.5 9.5l-5 5',
  retained: 'M7 4h10v16l-5-4-5 4z',
  schedules: circle(12, 12, 8.5) + 'M12 7v5l3 2',
  webhooks: 'M10 5H5v14h14v-5M11 13l9-9M14 4h6v6',
  exchanges: 'M4 8h15M16 5l3 3-3 3M20 16H5M8 13l-3 3 3 3',
  schemas: 'M9 4C5 4 8 12 4 12c4 0 1 8 5 8M15 4c4 0 1 8 5 8-4 0-1 8-5 8',
  quotas: 'M4 18a9 9 0 1 1 16 0M12 14l4-5',
  users: circle(12, 8, 3.5) + 'M5 20a7 6 0 0 1 14 0',
  roles: 'M12 3l8 3v6c0 5-4 8-8 9-4-1-8-4-8-9V6z',
  audit: 'M6 3h12v18H6zM9 8h6M9 12h6M9 16h3',
  namespaces: 'M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z',
  choose: 'M8 9l4-4 4 4M8 15l4 4 4-4',
  theme: circle(12, 12, 8) + 'M12 4v16M12 9l4-4M12 14l7-7M12 19l8-8',
  leave: 'M10 4H5v16h5M10 12h11M17 8l4 4-4 4',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  close: 'M6 6l12 12M18 6L6 18',
  check: 'M5 13l4 4L19 7',
};

/** @param {string} name */
export const icon = (name) => h('svg.icon', { viewBox: '0 0 24 24', 'aria-hidden': 'true' }, h('path', { d: paths[name] }));

/** @param {string} name @param {string} label @param {() => unknown} onclick */
export const iconButton = (name, label, onclick) =>
  h('button.quiet', { type: 'button', title: label, 'aria-label': label, onclick }, icon(name));
