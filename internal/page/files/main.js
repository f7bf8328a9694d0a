// Signs in, and keeps the present view fresh.

import {Refusal, holder, identify} from './api.js';
import {h, show} from './dom.js';
import {clock} from './format.js';
import * as job from './job.js';
import * as overview from './overview.js';
import {button} from './parts.js';
import {linkWith, place} from './place.js';
import {askOtherTabs, dropRefusedToken, hasToken, keepToken, listenToOtherTabs, signOutAllTabs} from './session.js';
import {revealTask} from './tasks.js';

// The pause between refreshes grows with the time that they take, to spare a busy scheduler.
const shortestPause = 1000, longestPause = 10_000, pauseFactor = 10;
const followPause = 300; // between looks at a running task's output

// After these errors nothing that was shown of a job holds any more.
const jobGone = {job_lost: 'Job lost', not_found: 'No such job'};

const main = document.getElementById('view');

let shown = null; // the last answers: {view, place, data, at}
let failure = null; // of the last refresh
let refusal = null; // what the form says of the last token
let paused = false;
let turn = 0; // of the latest refresh, which voids those before it
let timer;

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn, started = performance.now(), here = place(), view = here.job ? job : overview;
  if (!hasToken()) return draw();
  const moved = shown !== null && shown.place.job !== here.job, formerTask = shown?.place.task;
  const outcome = await identify().then(() => view.load(here, moved ? null : shown?.data)).then(data => ({data}), error => ({error}));
  if (mine !== turn) return;
  failure = outcome.error ?? null;
  if (failure?.code === 'unauthorized') return restart(dropRefusedToken() ? expiredLink : 'The scheduler refused that token.');
  if (!failure) shown = {view, place: here, data: outcome.data, at: Date.now()};
  else if (moved || jobGone[failure.code]) shown = null;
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

async function follow() {
  if (!paused && !document.hidden && !failure && await shown?.view.follow?.(shown.data)) draw();
  setTimeout(follow, followPause);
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
    show(main, h('p.empty', failure ? location.hash !== '' && h('a', {href: '#'}, 'Go to the overview') : 'Loading…'));
  }
}

function standing() {
  if (failure instanceof Refusal) return ['failed', jobGone[failure.code] ?? 'Not live'];
  if (failure) return ['failed', 'Unreachable'];
  return paused ? ['pending', 'Paused'] : ['succeeded', 'Live'];
}

function controls() {
  const [kind, status] = standing();
  const signOut = () => {
    signOutAllTabs();
    restart();
  };
  const togglePause = () => {
    paused = !paused;
    draw();
    refresh();
  };
  const {id, tenant, read_only: readOnly} = holder();
  return h('div.controls', Boolean(tenant) && h('span.note', {id: 'who', title: id}, readOnly ? `${tenant}, read only` : tenant),
    h('span.badge', {id: 'status', class: kind}, status),
    button(paused ? 'Resume' : 'Pause', togglePause, {id: 'pause'}), button('Sign out', signOut, {id: 'sign-out'}));
}

const trouble = () => [
  failure instanceof Refusal ? `The scheduler says: ${failure.message}.` : 'The scheduler does not answer.',
  shown && ` This is what it showed at ${clock(shown.at)}.`,
  !paused && (!(failure instanceof Refusal) || failure.code === 'unavailable') && ' The page keeps trying.',
];

const expiredLink = 'That link has expired: it ended with the harrier dev that printed it. Open the newest link, or paste the token.';

function signInForm() {
  const onsubmit = event => {
    event.preventDefault();
    keepToken(document.getElementById('token').value);
    draw();
    refresh();
  };
  return h('form.card.sign-in', {onsubmit},
    h('h1', 'Sign in'),
    h('p.note', h('code', 'harrier token'), ' prints the token on the scheduler’s host. It is kept until you close the page’s last tab.'),
    h('label', {for: 'token'}, 'The cluster’s token, or a tenant’s'),
    h('input', {id: 'token', type: 'password', required: true, autocomplete: 'off'}),
    refusal && h('p.error', {role: 'alert'}, refusal),
    h('button.primary', 'Sign in'));
}

// restart forgets what was shown, once the token has changed.
function restart(reason = null) {
  [shown, failure, refusal] = [null, null, reason];
  draw();
  refresh();
}

// A link may sign in with #token=. A fragment is never sent, and this one leaves the address at once.
function arrive() {
  const {token} = place();
  if (token !== undefined) {
    keepToken(token);
    history.replaceState(null, '', linkWith({token: null}));
  }
  askOtherTabs();
  refresh();
}

addEventListener('hashchange', arrive);
addEventListener('redraw', draw);
addEventListener('refresh', refresh);
document.addEventListener('visibilitychange', () => document.hidden || paused || arrive());
listenToOtherTabs(restart);
arrive();
draw();
follow();
