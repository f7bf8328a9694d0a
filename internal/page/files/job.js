// One job: where it stands, why its tasks wait, and what can be done about it.

import {call, causeOf, get, jobPath} from './api.js';
import {h, refresh} from './dom.js';
import {clock, count, duration, plural, withSizes, words} from './format.js';
import {loadTask, taskCard} from './output.js';
import {button, card, confirmed, facts, failures, hasEnded, jobBadge, legend, progress, remaining, taskStates} from './parts.js';
import {go, linkTo, linkWith} from './place.js';
import {loadTasks, taskLink, taskList, taskPager} from './tasks.js';
import {timeline} from './timeline.js';

let complaint = null; // {id, message} of an action that failed

export const title = ({job}) => job.name || job.id;

export async function load(place, before) {
  const {total} = (before?.job ?? await get(jobPath(place.job))).counts;
  const [page, task] = await Promise.all([loadTasks(place, total, before?.page), loadTask(place, total, before?.task)]);
  const {job} = page, {waiting} = job.counts.pending > 0 ? await get(`${jobPath(job.id)}/explain`) : {waiting: []};
  return {job, page, task, waiting};
}

export function render({job, page, task, waiting}) {
  const cancelTask = () => act(job, `Cancel task ${task.index}? Those that come after it are skipped.`, 'Cancel the task',
    () => call('DELETE', `${jobPath(job.id)}/tasks/${task.index}`));
  return [
    h('nav', h('a', {href: linkTo({})}, '← Overview')),
    complaint?.id === job.id && h('p.warning', {role: 'alert'}, complaint.message),
    summary(job),
    waiting.length > 0 && card('waiting', 'Why tasks wait', null, h('ul.reasons', waiting.map(reason))),
    card('timeline', 'Timeline', taskPager(page), timeline(job, page.tasks, task?.index)),
    h('div.split', taskList(job, page.tasks, task?.index), taskCard(task, cancelTask)),
  ];
}

function summary(job) {
  const {counts, forecast} = job;
  const cancel = () => act(job, `Cancel “${title({job})}”? Its running tasks are stopped.`, 'Cancel the job', () => call('DELETE', jobPath(job.id)));
  const retry = () => act(job, `Run ${plural(failures(counts), 'failed task')} again, as a new job?`, 'Retry',
    async () => go(linkTo({job: (await call('POST', `${jobPath(job.id)}/retry`)).id})));
  return h('section.card.summary', {id: 'job'},
    h('header', h('h1', title({job})), jobBadge(job), h('div.controls',
      hasEnded(job) ? failures(counts) > 0 && button('Retry failed tasks', retry, {id: 'retry'}) : button('Cancel job', cancel, {id: 'cancel', class: 'danger'}))),
    progress(counts),
    legend(taskStates.filter(state => counts[state] > 0).map(state => [state, words(state), count(counts[state])])),
    facts([
      ['Id', h('code', job.id)],
      ['Class', h('span.class-mark', {class: job.class}, job.class)],
      ['Tenant', job.tenant],
      ['Scheduler', `${job.scheduler}${job.durable ? ' (durable)' : ''}`],
      ['Submitted', clock(job.submitted)],
      ['Elapsed', duration(job.elapsed_ms)],
      !hasEnded(job) && ['Forecast', forecast ? `ends in ${duration(remaining(job))} ± ${duration(forecast.margin_ms)}, at ${clock(forecast.finish)}` : 'none yet'],
      forecast?.deadline_chance < 1 && ['Chance of meeting its deadline', `${Math.floor(100 * forecast.deadline_chance)}%`],
    ]));
}

const namedTasks = 5;

const reason = ({tasks, indexes, ids, message, workers}) => h('li',
  h('p', h('b', plural(tasks, 'task')), `: ${withSizes(message)}.`),
  h('ul.tags', workers.map(({count: n, reason: why, detail}) => h('li', `${plural(n, 'worker')}: ${words(why)} ${withSizes(detail)}`))),
  h('p.named', indexes.slice(0, namedTasks).map((index, i) => h('a', {href: linkWith(taskLink(index))}, ids[i] || `#${index}`)), tasks > namedTasks && '…'));

async function act(job, question, agreement, action) {
  if (!await confirmed(question, agreement)) return;
  try {
    complaint = null;
    await action();
  } catch (error) {
    complaint = {id: job.id, message: `“${agreement}” failed: ${causeOf(error)}.`};
  }
  refresh();
}
