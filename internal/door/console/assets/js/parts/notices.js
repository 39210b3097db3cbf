// Says how an action ended, and that the broker is away. Both stay in view however far the page has scrolled.

import { Cell, useCell } from '../cell.js';
import { component, h } from '../dom.js';
import { sentence } from '../format.js';
import { seesNodes, silent, unready, unserved } from '../outage.js';
import { link } from '../place.js';
import { iconButton } from './icon.js';

const toasts = new Cell(/** @type {{key: number, tone: string, content: Child}[]} */ ([]));
let made = 0;

/** @param {number} key */
const dismiss = (key) => toasts.set(toasts.value.filter((one) => one.key !== key));

/** @param {string} tone @param {Child} content @param {number} life */
function show(tone, content, life) {
  const key = ++made;
  toasts.set([...toasts.value.slice(-2), { key, tone, content }]);
  setTimeout(() => dismiss(key), life);
}

/** @param {Child[]} content */
export const toast = (...content) => show('good', content, 8000);
/** @param {Child[]} content */
export const alarm = (...content) => show('danger', content, 20_000);
/** @param {Child[]} content */
export const caution = (...content) => show('warning', content, 30_000);

export const notices = component(() => {
  const [isSilent, whyUnready, [whyUnserved], shown] = [useCell(silent), useCell(unready), useCell(unserved).values(), useCell(toasts)];
  const offersNodes = useCell(seesNodes);
  const reason = whyUnready || (whyUnserved && `${sentence(whyUnserved)} What you see may be out of date.`);
  return [
    h('div.outage', { role: 'alert' }, isSilent
      ? h('p.notice.danger', 'The broker does not answer, so what you see is out of date. Trying again…')
      : reason && h('p.notice.danger', sentence(reason), ' ', offersNodes && /leader|cluster|shard/.test(reason) && h('a', { href: link(['cluster']) }, 'See the nodes'))),
    h('div.toasts', { role: 'status' }, shown.map(({ key, tone, content }) =>
      h('div.toast', { key, class: tone }, h('div', content), iconButton('close', 'Dismiss', () => dismiss(key))))),
  ];
});
