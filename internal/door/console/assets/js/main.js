// Shows the page that the address names, as far as the user may see it.

import { useCell } from './cell.js';
import { component, h } from './dom.js';
import { frame } from './frame.js';
import { loginEnded } from './login.js';
import { seesNodes, silent, watchBroker } from './outage.js';
import { loginAgain, loginPage } from './pages/login.js';
import { ignoreRepeats } from './parts/action.js';
import { dialogs } from './parts/dialog.js';
import { empty } from './parts/empty.js';
import { trouble } from './parts/trouble.js';
import { defaultNamespace, link, place, remember } from './place.js';
import { useRights } from './rights.js';
import { isOffered, sections } from './sections.js';
import { resume, user } from './session.js';
import { useLayoutEffect, useRef } from './preact/hooks.js';
import { render } from './preact/preact.js';

/** @param {Page} page @param {string | undefined} home */
function content(page, home) {
  const section = sections.find(({ id }) => id === page.section);
  if (!section) return empty('lookup', 'There is no such page', 'Choose one from the menu.');
  if (isOffered(section, page)) return ((page.name && section.member) || section.page)(page);
  if (page.may('enter')) return empty('roles', 'Your role has no use of this page', 'The menu has those that it allows.');
  return empty('roles', `Your role may not enter “${page.namespace}”`, 'Each role names the namespaces that are open to it.',
    h('a.button', { href: home ? link([], { ns: home }) : link(['namespaces']) }, home ? `Go to “${home}”` : 'Choose a namespace'));
}

const mainPart = component((/** @type {{title: string, content: Child}} */ { title, content }) => {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    document.title = title;
    document.querySelector('nav [aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'center' });
    /** @type {HTMLElement | null | undefined} */ (element.current?.querySelector('[data-focus]') ?? element.current)?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, []);
  return h('main.stack', { ref: element, tabindex: -1, class: useCell(silent) && 'stale' }, content);
});

const workspace = component((/** @type {{who: User, where: Place}} */ { who, where }) => {
  const rights = useRights();
  const known = rights.current ? rights.data : undefined;
  // An admin's rights are known without asking, which matters at a node that has no leader.
  const isAdmin = known ? known.allowed.includes('administer') : who.role === 'admin';
  /** @type {Page} */
  const page = { ...where, may: (action) => isAdmin || Boolean(known?.allowed.includes(action)) };
  // A monitor starts at home too, but may then look at the default namespace without entering it.
  const arrived = useRef(false);
  const lands = known?.home !== undefined && known.home !== where.namespace && !where.query.ns && !(arrived.current && page.may('monitor'));
  useLayoutEffect(() => {
    if (lands) remember({ ns: known.home });
    else arrived.current ||= known !== undefined;
  });

  const monitors = page.may('monitor');
  useLayoutEffect(() => {
    seesNodes.set(monitors);
    return () => seesNodes.set(false);
  }, [monitors]);

  // The notice of a missing namespace would push the page down under the pointer, so the page waits for that answer.
  const ready = known ? !lands : isAdmin && (where.namespace === defaultNamespace || rights.problem !== undefined);
  const missing = known?.exists === false && page.may('enter') && !where.namespace.startsWith('@');
  return frame(page, who, mainPart({
    key: JSON.stringify([where.namespace, where.section, where.name, ready]),
    title: [where.name, sections.find(({ id }) => id === where.section)?.title, 'fanlog'].filter(Boolean).join(' · '),
    content: ready ? [
      missing && h('p.notice.warning', `There is no namespace “${where.namespace}”: it was deleted, is misspelled, or has yet to be written to. `,
        h('a', { href: link(['namespaces']) }, 'See those that exist')),
      content(page, known?.home),
    ] : trouble(rights.problem),
  }));
});

const app = component(() => {
  const [who, where, ended] = [useCell(user), useCell(place), useCell(loginEnded)];
  const asksLogin = who === null || where.section === 'login';
  return [
    asksLogin ? loginPage({}) : who && workspace({ key: who.name, who, where }),
    dialogs({ above: ended && who && !asksLogin ? loginAgain(who) : undefined }),
  ];
});

ignoreRepeats();
render(app({}), /** @type {HTMLElement} */ (document.getElementById('app')));
resume();
watchBroker();
