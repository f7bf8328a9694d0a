// Signs in, and keeps the present view fresh.

import {Refusal, forgetToken, hasToken, keepToken} from './api.js';
import {h, show} from './dom.js';
import {clock} from './format.js';
import * as job from './job.js';
import * as overview from './overview.js';
import {button} from './parts.js';
import {linkWith, place} from './place.js';
import {revealTask} from './tasks.js';

// The pause between refreshes grows with the time that they take, to spare a busy scheduler.
const shortestPause = 1000, longestPause = 10_000, pauseFactor = 10;

const main = document.getElementById('view');

let shown = null; // the last answers: {view, place, data, at}
let failure = null; // of the last refresh
let refused = false; // the last token was
let paused = false;
let turn = 0; // of the latest refresh, which voids those before it
let timer;

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn, started = performance.now(), here = place(), view = here.job ? job : overview;
  if (!hasToken()) return draw();
  const moved = shown !== null && shown.place.job !== here.job, formerTask = shown?.place.task;
  const outcome = await view.load(here, moved ? null : shown?.data).then(data => ({data}), error => ({error}));
  if (mine !== turn) return;
  failure = outcome.error ?? null;
  if (failure?.code === 'unauthorized') return signOut(true);
  if (!failure) shown = {view, place: here, data: outcome.data, at: Date.now()};
  else if (moved) shown = null;
  if (!paused && !document.hidden) {
    const pause = failure ? 2 * shortestPause : pauseFactor * (performance.now() - started);
    timer = setTimeout(refresh, Math.min(Math.max(pause, shortestPause), longestPause));
  }
  draw();
  if (moved) {
    scrollTo(0, 0);
    main.focus({preventScroll: true});
  }
  if (shown?.place.task !== formerTask) revealTask();
}

function draw() {
  const signedIn = hasToken();
  document.title = shown ? `${shown.view.title(shown.data)} · Harrier` : 'Harrier';
  show(document.getElementById('top'), h('a.brand', {href: '#'}, h('img', {src: 'page/icon.svg', alt: ''}), 'Harrier'),
    h('span.host', location.host), signedIn && controls());
  show(document.getElementById('trouble'), failure && h('p', trouble()));
  main.classList.toggle('stale', failure !== null && shown !== null);
  if (!signedIn) {
    show(main, signInForm());
    document.getElementById('token').focus();
  } else if (shown) {
    show(main, h('div.view', {'data-key': shown.place.job ?? ''}, shown.view.render(shown.data, shown.place)));
  } else {
    show(main, h('p.empty', failure ? place().job && h('a', {href: '#'}, 'Go to the overview') : 'Loading…'));
  }
}

function controls() {
  const [kind, status] = failure && !(failure instanceof Refusal) ? ['failed', 'Unreachable'] : paused ? ['pending', 'Paused'] : ['succeeded', 'Live'];
  const togglePause = () => {
    paused = !paused;
    draw();
    refresh();
  };
  return h('div.controls', h('span.badge', {id: 'status', class: kind}, status),
    button(paused ? 'Resume' : 'Pause', togglePause, {id: 'pause'}), button('Sign out', () => signOut(false), {id: 'sign-out'}));
}

const trouble = () => [
  failure instanceof Refusal ? `The scheduler says: ${failure.message}.` : 'The scheduler does not answer.',
  shown && ` This is what it showed at ${clock(shown.at)}.`,
  !paused && !(failure instanceof Refusal) && ' The page keeps trying.',
];

function signInForm() {
  const onsubmit = event => {
    event.preventDefault();
    keepToken(document.getElementById('token').value);
    draw();
    refresh();
  };
  return h('form.card.sign-in', {onsubmit},
    h('h1', 'Sign in'),
    h('p.note', h('code', 'harrier token'), ' prints the token on the scheduler’s host. It is kept until you close this tab.'),
    h('label', {for: 'token'}, 'The cluster’s token'),
    h('input', {id: 'token', type: 'password', required: true, autocomplete: 'off'}),
    refused && h('p.error', {role: 'alert'}, 'The scheduler refused that token.'),
    h('button.primary', 'Sign in'));
}

function signOut(wasRefused) {
  forgetToken();
  [shown, failure, refused] = [null, null, wasRefused];
  refresh();
}

// A link may sign in with #token=. A fragment is never sent, and this one leaves the address at once.
function arrive() {
  const {token} = place();
  if (token !== undefined) {
    keepToken(token);
    history.replaceState(null, '', linkWith({token: null}));
  }
  refresh();
}

addEventListener('hashchange', arrive);
addEventListener('redraw', draw);
addEventListener('refresh', refresh);
document.addEventListener('visibilitychange', () => document.hidden || paused || refresh());
arrive();
draw();
