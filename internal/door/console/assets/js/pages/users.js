// Users: the list, and one with its tokens.

import { component, h } from '../dom.js';
import { useLive } from '../live.js';
import { action, danger, primary } from '../parts/action.js';
import { badge, card, facts, heading } from '../parts/card.js';
import { copyButton } from '../parts/command.js';
import { ask, drawer } from '../parts/dialog.js';
import { empty } from '../parts/empty.js';
import { field } from '../parts/form.js';
import { finder, useListing } from '../parts/listing.js';
import { time } from '../parts/message.js';
import { toast } from '../parts/notices.js';
import { amount, rowLink, table } from '../parts/table.js';
import { absent } from '../parts/trouble.js';
import { go, link } from '../place.js';
import { asProblem, mistake } from '../problem.js';
import { user as me } from '../session.js';

/** @param {string} role */
const roleLink = (role) => h('a', { href: link(['roles', role]) }, role);

/** A choice that starts empty, so that nobody becomes an admin by default. @param {Client} api @param {string} [value] */
async function roleField(api, value) {
  const { roles, next_cursor: more } = await api.roles({ limit: 1000 });
  return field('Role', 'role', { required: true, value, options: more ? undefined : [['', 'Choose…'], ...new Set(['admin', ...roles.map(({ name }) => name)])] });
}

/** @param {string} label @param {string} hint */
const passwordField = (label, hint) => field(label, 'password', { type: 'password', autocomplete: 'new-password', hint });

/** @param {Client} api */
async function askNew(api) {
  const isFirst = !me.value?.name;
  const fields = [field('Name', 'name', { required: true }), await roleField(api), passwordField('Password', 'Without one, it logs in by a token or a certificate.')];
  const text = isFirst && h('p.notice.warning', 'From the first user on, every client must log in, and so must you. Make it an admin with a password.');
  ask({ title: 'New user', text, verb: 'Create', fields }, async ({ name, role, password }) => {
    await api.post(['users'], { name, role, password }).catch((error) => {
      throw asProblem(error).message.includes('has no admin') ? mistake('role', 'The first user must be an admin, or nobody could manage the broker.') : error;
    });
    go(['users', name]);
  });
}

export const usersPage = component((/** @type {Page} */ { query }) => [
  heading({ title: 'Users', about: 'Who may log in, over any protocol.' }, finder('Find users'), action('New user', askNew, primary)),
  useListing(async (api, { cursor, limit }) => {
    const { users, next_cursor: next } = await api.users({ prefix: query.find, cursor, limit });
    return { rows: users, next };
  }, ({ rows }) => table(rows, ({ name }) => name, [
    { title: 'User', class: 'fill', cell: ({ name }) => [rowLink(link(['users', name]), name), ' ', name === me.value?.name && badge('accent', 'you')] },
    { title: 'Role', class: 'fill', cell: ({ role }) => roleLink(role) },
    { title: 'Password', class: 'muted', cell: (user) => (user.has_password ? 'set' : 'none') },
    { title: 'Tokens', class: 'number', cell: ({ tokens }) => amount(tokens?.length ?? 0) },
  ]), () => empty('users', 'No users', 'From the first user on, every client must log in.')).list,
]);

/** @param {Client} api @param {User} user */
async function askEdit(api, { name, role }) {
  // Without the name, a password manager would store the new password for whoever is logged in.
  const whose = h('input', { hidden: true, autocomplete: 'username', value: name });
  const fields = [await roleField(api, role), whose, passwordField('New password', 'Leave it empty to keep the present one. A new one ends the logins that used that.')];
  const text = name === me.value?.name && h('p.notice.warning', 'This is your own user: a role that is no admin cannot undo the change.');
  ask({ title: `Edit “${name}”`, text, verb: 'Save', fields }, async (typed) => {
    if (typed.role === role && !typed.password) return true;
    await api.patch(['users', name], { role: typed.role === role ? undefined : typed.role, password: typed.password || undefined });
    return toast('Saved.');
  });
}

/** @param {Client} api @param {string} name */
function askToken(api, name) {
  const fields = [field('Label', 'label', { placeholder: 'deploy' }), field('Expires in', 'expires_in', { placeholder: 'never, or 30d' })];
  ask({ title: `New token for “${name}”`, verb: 'Create', fields }, async ({ label, expires_in: life }) => {
    /** @type {Token} */
    const { token = '' } = await api.post(['users', name, 'tokens'], { label, expires_in: life.trim() || undefined });
    drawer(`The new token of “${name}”`, () => [
      h('p.notice.warning', 'Copy it now. It is not shown again.'), h('pre.value', { tabindex: 0 }, token), h('div.row', copyButton('Copy the token', token)),
    ]);
  });
}

/** @param {Client} api @param {string} name @param {Token} token */
const askRevoke = (api, name, { id, label }) =>
  ask({ title: `Revoke the token ${label ? `“${label}”` : id}?`, text: `The connections of “${name}” that logged in with it are closed.`, verb: 'Revoke', tone: 'danger' },
    () => api.remove(['users', name, 'tokens', id]));

export const userPage = component((/** @type {Page} */ { name }) => {
  const { data: user, problem } = useLive((api) => api.user(name), []);
  if (!user) return absent('user', problem);
  /** @param {Client} api */
  const remove = (api) => ask({
    title: `Delete “${name}”?`, verb: 'Delete', tone: 'danger', text: `${name === me.value?.name ? 'This is your own user. ' : ''}Its tokens are revoked, and its connections closed.`,
  }, async () => {
    await api.remove(['users', name]);
    return go(['users']);
  });
  return [
    heading({ title: name, parent: 'users' }, action('Edit', (api) => askEdit(api, user)), action('Delete…', remove, danger)),
    h('div.split',
      card('Tokens', action('New token', (api) => askToken(api, name)), !user.tokens?.length ? h('p.inset.muted', 'None. A token can replace the password.') : table(user.tokens, ({ id }) => id, [
        { title: 'Token', class: 'fill', cell: ({ id, label }) => [label || 'no label', h('small.mono', id)] },
        { title: 'Created', class: 'muted', cell: ({ created }) => time(created) },
        { title: 'Expires', class: 'muted', cell: ({ expires }) => (expires ? time(expires) : 'never') },
        { title: '', class: 'number', cell: (token) => action('Revoke…', (api) => askRevoke(api, name, token), { ...danger, about: `Revoke ${token.label || token.id}` }) },
      ])),
      card('Login', h('a', { href: link(['audit'], { user: name }) }, 'Its changes'), h('div.inset', facts([
        ['Role', [roleLink(user.role), ' · ', h('a', { href: link(['roles', user.role], { user: name }) }, 'try it')]], ['Password', user.has_password ? 'set' : 'none'],
      ])))),
  ];
});
