// A job's tasks, a page at a time, since it may have millions.

import {causeOf, get, jobPath} from './api.js';
import {h} from './dom.js';
import {count, duration} from './format.js';
import {badge, card, choices, failedStates, hasEnded, stepTo, table} from './parts.js';
import {go, linkWith, numberBelow, place} from './place.js';

const pageSize = 250;
const filters = {All: null, Failed: failedStates.join(), Running: 'running', Pending: 'pending'};

const pageOf = index => index - index % pageSize;

// taskLink is the changes to the place that show a task. A filtered list stays where it is.
export const taskLink = index => place().state ? {task: index, attempt: null} : {task: index, attempt: null, from: null};

export async function loadTasks({job, state, from, task}, total, before) {
  const first = state ? numberBelow(total, from) ?? 0 : pageOf(numberBelow(total, from) ?? numberBelow(total, task) ?? 0);
  const path = jobPath(job);
  // An ended job's tasks do not change, and finding them takes a pass over its results.
  if (before?.first === first && before.state === state && hasEnded(before.job)) return {...before, job: await get(path)};
  return {first, state, ...await get(`${path}/tasks`, {state, cursor: first, limit: pageSize})};
}

export function taskPager({job, first, state, next}) {
  const {total} = job.counts, last = pageOf(total - 1);
  const toFirst = stepTo('First', first > 0 && {from: 0}), toNext = stepTo('Next', next && {from: next}, {id: 'next-page'});
  return [
    choices('State', {state}, 'state', filters, {from: null}),
    state ? Boolean(first > 0 || next) && h('div.choices.pages', toFirst, toNext) : total > pageSize && [
      h('span.note', `${count(first)}–${count(Math.min(first + pageSize, total) - 1)} of ${count(total)}`),
      h('div.choices.pages', toFirst, stepTo('Previous', first > 0 && {from: first - pageSize}),
        toNext, stepTo('Last', first < last && {from: last}, {id: 'last-page'})),
    ],
    total > 1 && h('form', {onsubmit: event => goToTask(event, job)}, h('input', {
      id: 'go-to-task', required: true, autocomplete: 'off', placeholder: 'Go to task', 'aria-label': 'Go to the task with this id or index',
      oninput: ({target}) => target.setCustomValidity(''),
    })),
  ];
}

// goToTask takes the text for an id, and failing that for an index. So #7 finds task 7 where another has the id 7.
async function goToTask(event, job) {
  event.preventDefault();
  const input = event.target.elements[0], text = input.value.trim();
  try {
    const {tasks: [named]} = await get(`${jobPath(job.id)}/tasks`, {id: text, limit: 1});
    const index = named?.index ?? numberBelow(job.counts.total, text.replace(/^#/, ''));
    if (index !== null) return go(linkWith({task: index, attempt: null, from: null, state: null}));
    input.setCustomValidity('No task has this id or index.');
  } catch (error) {
    input.setCustomValidity(`That failed: ${causeOf(error)}.`);
  }
  input.reportValidity();
}

const shellWord = arg => /^[\p{L}\d_@%+=:,./…-]+$/u.test(arg) ? arg : `'${arg.replaceAll("'", "'\\''")}'`;

export const whatRuns = ({func, command = []}) => func ?? command.map(shellWord).join(' ');

export const runTime = (job, task) => task.start_ms === null ? null : Math.max(0, (task.end_ms ?? job.elapsed_ms) - task.start_ms);

// sharedStart is the whole words with which all the ids begin, if those would crowd out what tells them apart.
function sharedStart(ids) {
  const leastDropped = 12, sorted = ids.toSorted(), first = sorted[0] ?? '';
  let length = 0;
  while (length < first.length - 1 && first[length] === sorted.at(-1)[length]) length++;
  const start = first.slice(0, length).match(/^.*[-_/.:, ]/)?.[0] ?? '';
  return ids.length > 1 && start.length >= leastDropped ? start : '';
}

export function taskList(job, tasks, chosen) {
  if (tasks.length === 0) return card('tasks', 'Tasks', null, h('p.empty', 'There are no such tasks.'));
  const columns = [['index', 'Task'], ['state', 'State'], ['name wide', 'Runs'], ['worker', 'Worker'], ['number', 'Time']];
  const start = sharedStart(tasks.map(task => task.id).filter(Boolean));
  const label = ({id, index}) => id ? `${start && '…'}${id.slice(start.length)}` : `#${index}`;
  // Tab stops at one row; the arrow keys reach the rest.
  const stop = tasks.find(task => task.index === chosen) ?? tasks[0];
  return card('tasks', 'Tasks', null, h('div.scroll', {'data-key': tasks[0].index}, table(columns, tasks.map(task => ({
    key: task.index,
    current: task.index === chosen,
    cells: [
      h('a', {href: linkWith(taskLink(task.index)), tabindex: task === stop ? 0 : -1, title: task.id}, label(task)),
      badge(task.pause || task.state), h('code', whatRuns(task)), task.worker || '–', task.start_ms === null ? '–' : duration(runTime(job, task)),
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
