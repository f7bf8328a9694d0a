// A job's tasks, a page at a time, since it may have millions.

import {get, jobPath} from './api.js';
import {h, redraw, refresh} from './dom.js';
import {count, duration} from './format.js';
import {badge, button, card, failedStates, failures, hasEnded, stepTo, table} from './parts.js';
import {go, linkWith, place, wholeNumber} from './place.js';

const pageSize = 250;
const largestPage = 10_000; // that the API gives

let searching = null; // the index that the search for a failure has reached

const pageOf = index => index - index % pageSize;

// taskLink is the changes to the place that show a task.
export const taskLink = index => ({task: index, from: null});

export async function loadTasks(here, before) {
  const first = pageOf(wholeNumber(here.from) ?? wholeNumber(here.task) ?? 0), path = jobPath(here.job);
  // An ended job's tasks do not change, and finding them takes a pass over its results.
  if (before?.first === first && hasEnded(before.job)) return {...before, job: await get(path)};
  return {first, ...await get(`${path}/tasks`, {cursor: first, limit: pageSize})};
}

export function taskPager(job, first, chosen) {
  const {total, pending, running} = job.counts, last = pageOf(total - 1);
  const onsubmit = event => {
    event.preventDefault();
    go(linkWith(taskLink(event.target.elements.index.valueAsNumber)));
  };
  return [
    failures(job.counts) > 0 && button(searching === null ? 'Next failure' : `Searching at ${count(searching)}`,
      searching === null && (() => findFailure(job, chosen ? chosen.index + 1 : first)), {id: 'next-failure'}),
    total > pageSize && [
      h('span.note', `${count(first)}–${count(Math.min(first + pageSize, total) - 1)} of ${count(total)}`),
      h('div.choices',
        stepTo('First', first > 0 && {from: 0}), stepTo('Previous', first > 0 && {from: first - pageSize}),
        // Tasks start roughly in order, so those that run are near the number that have ended.
        stepTo('Running', running > 0 && {from: pageOf(total - pending - running)}),
        stepTo('Next', first < last && {from: first + pageSize}), stepTo('Last', first < last && {from: last}, {id: 'last-page'})),
      h('form', {onsubmit}, h('input', {
        name: 'index', type: 'number', min: 0, max: total - 1, required: true, placeholder: 'Go to task', 'aria-label': 'Go to the task with this index',
      })),
    ],
  ];
}

// findFailure goes once round the job from an index, unless the user leaves.
async function findFailure(job, start) {
  try {
    for (let seen = 0; seen < job.counts.total && place().job === job.id;) {
      searching = (start + seen) % job.counts.total;
      redraw();
      const {tasks} = await get(`${jobPath(job.id)}/tasks`, {cursor: searching, limit: largestPage});
      const failure = tasks.find(task => failedStates.includes(task.state));
      if (failure && place().job === job.id) return go(linkWith(taskLink(failure.index)));
      seen += tasks.length;
    }
  } finally {
    searching = null;
    refresh();
  }
}

const shellWord = arg => /^[\p{L}\d_@%+=:,./…-]+$/u.test(arg) ? arg : `'${arg.replaceAll("'", "'\\''")}'`;

export const whatRuns = ({func, command = []}) => func ?? command.map(shellWord).join(' ');

export const runTime = (job, task) => task.start_ms === null ? null : Math.max(0, (task.end_ms ?? job.elapsed_ms) - task.start_ms);

export function taskList(job, tasks, chosen) {
  const columns = [['index', 'Task'], ['state', 'State'], ['name wide', 'Runs'], ['worker', 'Worker'], ['number', 'Time']];
  // Tab stops at one row; the arrow keys reach the rest.
  const stop = tasks.find(task => task.index === chosen) ?? tasks[0];
  return card('tasks', 'Tasks', null, h('div.scroll', {'data-key': tasks[0]?.index}, table(columns, tasks.map(task => ({
    key: task.index,
    current: task.index === chosen,
    cells: [
      h('a', {href: linkWith(taskLink(task.index)), tabindex: task === stop ? 0 : -1, title: task.id}, task.id || `#${task.index}`),
      badge(task.state), h('code', whatRuns(task)), task.worker || '–', task.start_ms === null ? '–' : duration(runTime(job, task)),
    ],
  })))));
}

// revealTask scrolls no further than it must to show the chosen task's row and output.
export function revealTask() {
  const row = document.querySelector('#tasks [aria-current]'), list = row?.closest('.scroll');
  if (!row) return;
  list.scrollTop = Math.min(Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight), row.offsetTop - row.offsetHeight);
  document.getElementById('task').scrollIntoView({block: 'nearest'});
}
