// What stands in place of something that could not be read.

import { h } from '../dom.js';
import { sentence } from '../format.js';
import { link, place } from '../place.js';
import { empty } from './empty.js';

/** An outage has its own notice. @param {import('../problem.js').Problem | undefined} problem */
export const trouble = (problem) =>
  (!problem || problem.isOutage ? h('p.inset.muted.loading', 'Loading…') : h('p.notice.danger', { role: 'alert' }, sentence(problem.message)));

/** absent is trouble for the page of one thing. @param {string} noun @param {import('../problem.js').Problem | undefined} problem */
export function absent(noun, problem) {
  const { section, name, namespace } = place.value;
  const others = h('a.button', { href: link([section]) }, `See the ${section}`);
  const within = ['users', 'roles'].includes(section) ? '' : ` in “${namespace}”`;
  if (problem?.code === 'forbidden') return empty('roles', `Your role may not see the ${noun} “${name}”`, sentence(problem.message), others);
  if (problem && ['not_found', 'invalid', 'too_large'].includes(problem.code)) {
    return empty('lookup', `There is no ${noun} “${name}”${within}`, 'It has been deleted, or the name is misspelled.', others);
  }
  return trouble(problem);
}
