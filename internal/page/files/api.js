// Calls the HTTP API. The token travels only in the Authorization header.

import {token} from './session.js';

const answerTimeout = 15_000; // longer than a scheduler waits for a silent one

// Refusal is an error that the scheduler itself gave.
export class Refusal extends Error {
  constructor({code, message}) {
    super(message);
    this.code = code;
  }
}

export const causeOf = error => error instanceof Refusal ? error.message : 'the scheduler did not answer';

export const jobPath = id => `jobs/${encodeURIComponent(id)}`;

// send gives the answer with its body unread. A range that lies past the end is no error.
export async function send(method, path, query = {}, {headers, signal = AbortSignal.timeout(answerTimeout)} = {}) {
  if (!/^[!-~]+$/.test(token())) throw new Refusal({code: 'unauthorized'}); // no header could carry it
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const answer = await fetch(`v1/${path}?${given}`, {method, headers: {...headers, Authorization: `Bearer ${token()}`}, cache: 'no-store', signal});
  if (!answer.ok && answer.status !== 416) throw new Refusal((await answer.json()).error);
  return answer;
}

export const call = async (method, path, query) => (await send(method, path, query)).json();

export const get = (...request) => call('GET', ...request);

let identified = null; // {secret, holder}

// identify asks once what the token may do.
export async function identify() {
  const secret = token();
  if (identified?.secret !== secret) identified = {secret, holder: await get('token')};
}

export const holder = () => identified?.secret === token() ? identified.holder : {};
