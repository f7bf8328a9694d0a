// The lists of jobs, with their search.

import {act} from './actions.js';
import {call, get, jobPath} from './api.js';
import {h, redraw} from './dom.js';
import {clock, count, duration, plural} from './format.js';
import {button, card, changeButton, choices, failures, jobBadge, jobLabel, progress, remaining, stepTo, table} from './parts.js';
import {go, linkTo, linkWith} from './place.js';

const jobsPerPage = 10, largestPage = 1000;
const namedInQuestion = 5;
const unfinishedStates = 'pending,running', endedStates = 'succeeded,failed,cancelled';

const ticked = new Set(); // the ids of the jobs to cancel

// The address holds the cursor of each page up to the present one, since a list can only be asked for what is older.
const trail = field => field ? field.split(' ') : [];

// Unfinished jobs have a list of their own, or a stream of short ones would bury the long.
export async function loadJobs(place, before) {
  const {name, tenant} = place, list = (field, query) => get('jobs', {name, tenant, limit: jobsPerPage, cursor: trail(place[field]).at(-1), ...query});
  const [unfinished, ended] = await Promise.all([
    list('unfinished', {state: unfinishedStates}),
    list('ended', place.state === 'failed' ? {state: endedStates, failures: true} : {state: place.state ?? endedStates}),
  ]);
  unfinished.jobs = unfinished.jobs.filter(job => !ended.jobs.some(({id}) => id === job.id));
  // The list keeps the height that it lately had, so that what is below does not jump as short jobs come and go.
  const search = linkTo({name, tenant}), lengths = [...before?.search === search ? before.lengths.slice(-30) : [], unfinished.jobs.length];
  return {unfinished, ended, lengths, search};
}

export function jobLists({unfinished, ended, lengths}, place) {
  const states = choices('State', place, 'state', {All: null, Failed: 'failed', Cancelled: 'cancelled'}, {ended: null});
  const searching = Boolean(place.name || place.tenant);
  const noneUnfinished = place.unfinished ? 'No older job is still running or waiting.' : searching ? 'No unfinished job matches.' :
    ['No job is running or waiting. Try ', h('code', `harrier run --addr ${location.host} -- echo ::: a b c`)];
  const noneEnded = place.ended ? 'No older job is kept.' : searching || place.state ? 'No ended job matches.' : 'None is kept.';
  return [
    searchForm(place, searching),
    card('unfinished', 'Unfinished jobs', [cancelButton(unfinished.jobs, place, searching), pager('unfinished', unfinished, place)],
      h('div.steady', {style: `--rows: ${Math.max(...lengths)}`}, jobTable(unfinished.jobs, false) ?? h('p.empty', noneUnfinished))),
    card('ended', 'Ended jobs', [states, pager('ended', ended, place)], jobTable(ended.jobs, true) ?? h('p.empty', noneEnded)),
  ];
}

function searchForm(place, searching) {
  const find = (name, tenant) => go(linkWith({name: name || null, tenant: tenant || null, unfinished: null, ended: null}));
  const onsubmit = event => {
    event.preventDefault();
    const {name, tenant} = event.target.elements;
    find(name.value.trim(), tenant.value.trim());
  };
  const field = (name, label) => h('input', {name, value: place[name] ?? '', placeholder: label, 'aria-label': label, autocomplete: 'off'});
  return h('form.search', {id: 'search', role: 'search', onsubmit},
    field('name', 'Name or command'), field('tenant', 'Tenant'), h('button', 'Find jobs'),
    searching && button('Show all', () => find(), {id: 'show-all'}));
}

function cancelButton(listed, {name, tenant}, searching) {
  const chosen = listed.filter(({id}) => ticked.has(id));
  const offer = (label, find) => changeButton(label, () => cancelJobs(find), {id: 'cancel-jobs', class: 'danger'});
  if (chosen.length > 0) return offer(`Cancel ${plural(chosen.length, 'job')}`, () => chosen);
  return searching && listed.length > 0 && offer('Cancel all that match', () => allUnfinished({name, tenant}));
}

async function allUnfinished(search) {
  const jobs = [];
  let page;
  do {
    page = await get('jobs', {...search, state: unfinishedStates, limit: largestPage, cursor: page?.next});
    jobs.push(...page.jobs);
  } while (page.next);
  return jobs;
}

// Only the jobs that the question counted are cancelled. One that cannot be does not spare the rest.
const cancelJobs = find => act('Cancel the jobs', async ask => {
  const jobs = await find(), names = jobs.slice(0, namedInQuestion).map(job => `“${jobLabel(job)}”`).join(', ');
  const rest = jobs.length > namedInQuestion ? ` and ${count(jobs.length - namedInQuestion)} more` : '';
  if (jobs.length === 0 || !await ask(`Cancel ${plural(jobs.length, 'job')}: ${names}${rest}? Running tasks are stopped.`)) return;
  let firstError;
  for (const {id} of jobs) await call('DELETE', jobPath(id)).then(() => ticked.delete(id), error => firstError ??= error);
  if (firstError) throw firstError;
});

function pager(field, {next}, place) {
  const cursors = trail(place[field]), to = list => ({[field]: list.join(' ') || null});
  return Boolean(next || place[field]) && h('div.choices',
    stepTo('Newest', place[field] && to([])),
    stepTo('Newer', place[field] && to(cursors.slice(0, -1)), {id: `${field}-newer`}),
    stepTo('Older', next && to([...cursors, next]), {id: `${field}-older`}));
}

function tickBox(job) {
  const onchange = ({target}) => {
    if (target.checked) ticked.add(job.id);
    else ticked.delete(job.id);
    redraw();
  };
  return h('input', {type: 'checkbox', checked: ticked.has(job.id), 'aria-label': `Choose ${jobLabel(job)}`, onchange});
}

function jobTable(jobs, ended) {
  if (jobs.length === 0) return null;
  const columns = [
    ['name', 'Job'], ['state', 'State'], ['tasks', 'Tasks'], ['class wide', 'Class'], ['scheduler widest', 'Scheduler'],
    ['number widest', 'Submitted'], ['number wide', 'Elapsed'], ['number wide', ended ? 'Failures' : 'Time left'],
  ];
  return table(columns, jobs.map(job => {
    const {total, pending, running} = job.counts;
    const last = ended ? failures(job.counts) > 0 && count(failures(job.counts)) : job.forecast && `≈ ${duration(remaining(job))}`;
    return {key: job.id, cells: [
      [!ended && tickBox(job), job.retry_of && h('span.note', 'retry of '), h('a', {href: linkTo({job: job.id}), title: jobLabel(job)}, jobLabel(job))],
      jobBadge(job),
      h('div.share', progress(job.counts), h('span', `${count(total - pending - running)} / ${count(total)}`)),
      h('span.class-mark', {class: job.class}, job.class),
      job.scheduler, clock(job.submitted), duration(job.elapsed_ms), last || '–',
    ]};
  }));
}
