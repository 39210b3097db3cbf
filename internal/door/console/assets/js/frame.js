// What surrounds every page: the menu, the namespace, the user and the theme.

import { useCell } from './cell.js';
import { component, h } from './dom.js';
import { authorization } from './login.js';
import { icon, iconButton } from './parts/icon.js';
import { link } from './place.js';
import { isOffered, sections } from './sections.js';
import { logOut } from './session.js';
import { tail } from './tail.js';

const themeKey = 'fanlog.theme';
const root = document.documentElement;
root.dataset.theme = localStorage.getItem(themeKey) ?? '';

// Going back to the system's theme forgets the choice, so that the console follows the system again.
function switchTheme() {
  const other = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  root.dataset.theme = root.dataset.theme === other ? '' : other;
  localStorage.setItem(themeKey, root.dataset.theme);
}

/** @param {Page} page @param {User} user @param {VNode} main */
export const frame = (page, user, main) =>
  h('div.frame',
    h('button.skip', { onclick: () => document.querySelector('main')?.focus() }, 'Skip to the page'),
    h('aside.side', h('div',
      h('a.brand', { href: link([]) }, h('img', { src: 'console/icon.svg', alt: '' }), 'fanlog'),
      h('a.namespace', { href: link(['namespaces']), title: 'Change the namespace' },
        h('span', h('small', 'Namespace'), page.namespace), icon('choose')),
      menu(page),
      account(user))),
    main);

const tailing = component(() => useCell(tail)?.state === 'live' && h('span.dot.good', { title: 'Listening' }));

/** @param {Page} page */
function menu(page) {
  const offered = sections.filter((section) => section.group !== undefined && isOffered(section, page));
  return h('nav', { 'aria-label': 'Pages' }, offered.map(({ id, title, group }, i) => [
    group && group !== offered[i - 1]?.group && h('h3', group),
    h('a', { href: link([id]), 'aria-current': id === page.section ? 'page' : undefined }, icon(id || 'overview'), title, id === 'tail' && tailing({})),
  ]));
}

/** @param {User} user */
const account = ({ name, role }) =>
  h('div.account',
    h('span', { title: `Role: ${role}` }, name || (role === 'admin' ? 'No login needed' : 'Not logged in')),
    role === 'anonymous' && h('a.button', { href: link(['login']) }, 'Log in'),
    authorization() !== null && iconButton('leave', 'Log out', logOut),
    iconButton('theme', 'Switch between light and dark', switchTheme));
