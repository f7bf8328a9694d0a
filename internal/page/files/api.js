// Calls the HTTP API. The token stays with this tab, and travels only in the Authorization header.

const tokenKey = 'harrier-token';
const patience = 15_000; // longer than a scheduler waits for a silent one

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;
export const keepToken = token => sessionStorage.setItem(tokenKey, token.trim());
export const forgetToken = () => sessionStorage.removeItem(tokenKey);

// Refusal is an error that the scheduler itself gave.
export class Refusal extends Error {
  constructor({code, message}) {
    super(message);
    this.code = code;
  }
}

export const jobPath = id => `jobs/${encodeURIComponent(id)}`;

export async function call(method, path, query = {}, reviver = undefined) {
  const token = sessionStorage.getItem(tokenKey);
  if (!/^[!-~]+$/.test(token)) throw new Refusal({code: 'unauthorized'}); // no header could carry it
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const answer = await fetch(`v1/${path}?${given}`, {
    method, headers: {Authorization: `Bearer ${token}`}, cache: 'no-store', signal: AbortSignal.timeout(patience),
  });
  const body = JSON.parse(await answer.text(), reviver);
  if (!answer.ok) throw new Refusal(body.error);
  return body;
}

export const get = (...request) => call('GET', ...request);
