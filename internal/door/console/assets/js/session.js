// Who the user is, and what happens when that changes.

import { Client } from './api.js';
import { Cell } from './cell.js';
import { authorization, basic, forgetLogin, keepLogin, loginEnded } from './login.js';
import { noteRead } from './outage.js';
import { closeDialogs } from './parts/dialog.js';
import { defaultNamespace, place, redirect } from './place.js';
import { asProblem } from './problem.js';
import { stopTail } from './tail.js';

/** It is undefined until the broker has answered, and null while a login is needed. */
export const user = new Cell(/** @type {User | null | undefined} */ (undefined));

/** The login that was last refused the cluster's status. Each further try would be audited as a refusal. @type {string | undefined} */
let refusedLogin;

/** identify falls back on the one route that checks a login at a node that knows no leader. @param {string} login */
async function identify(login) {
  const api = new Client(defaultNamespace, { login });
  try {
    return await api.whoAmI();
  } catch (error) {
    if (asProblem(error).code !== 'unavailable' || login === refusedLogin) throw error;
    await api.cluster().catch((refusal) => {
      if (asProblem(refusal).code !== 'forbidden') throw refusal;
      refusedLogin = login;
      throw error;
    });
    return { name: login ? 'An admin' : '', role: 'admin' };
  }
}

export async function resume() {
  try {
    user.set(await identify(authorization() ?? ''));
    noteRead(user);
  } catch (error) {
    noteRead(user, asProblem(error));
    if (asProblem(error).code === 'unauthenticated') {
      forgetLogin();
      user.set(null);
    } else {
      setTimeout(resume, 1000);
    }
  }
}

/** leave drops all that one user has left in the tab, so that the next inherits none of it. */
function leave() {
  stopTail();
  closeDialogs();
  redirect([], { ns: defaultNamespace });
}

/** @param {string} name @param {string} secret */
export async function logIn(name, secret) {
  const login = basic(name, secret);
  const found = await identify(login);
  keepLogin(login);
  if (place.value.section === 'login' || (user.value?.name && user.value.name !== found.name)) leave();
  user.set(found);
  loginEnded.set(false);
}

export function logOut() {
  forgetLogin();
  user.set(undefined);
  leave();
  loginEnded.set(false);
  resume();
}
