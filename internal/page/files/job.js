// One job: where it stands, why its tasks wait, and what can be done about it.

import {act, complaint} from './actions.js';
import {call, get, jobPath} from './api.js';
import {h} from './dom.js';
import {clock, count, duration, plural, withSizes, words} from './format.js';
import {followTask, loadTask, taskCard} from './output.js';
import {card, changeButton, facts, failures, hasEnded, jobBadge, jobLabel, legend, progress, remaining, taskStates} from './parts.js';
import {go, linkTo, linkWith} from './place.js';
import {loadTasks, taskLink, taskList, taskPager} from './tasks.js';
import {timeline} from './timeline.js';

export const title = ({job}) => jobLabel(job);

export const follow = ({task}) => followTask(task);

export async function load(place, before) {
  const {total} = (before?.job ?? await get(jobPath(place.job))).counts;
  const [page, task] = await Promise.all([loadTasks(place, total, before?.page), loadTask(place, total, before?.task)]);
  const {job} = page, {waiting} = job.counts.pending > 0 ? await get(`${jobPath(job.id)}/explain`) : {waiting: []};
  return {job, page, task, waiting};
}

export function render({job, page, task, waiting}) {
  return [
    h('nav', h('a', {href: linkTo({})}, '← Overview')),
    complaint(),
    summary(job),
    waiting.length > 0 && card('waiting', 'Why tasks wait', null, h('ul.reasons', waiting.map(reason))),
    card('timeline', 'Timeline', taskPager(page), timeline(job, page.tasks, task?.index)),
    h('div.split', taskList(job, page.tasks, task?.index), taskCard(task)),
  ];
}

function summary(job) {
  const {counts, forecast} = job;
  const cancel = () => act('Cancel the job', async ask => await ask(`Cancel “${jobLabel(job)}”? Its running tasks are stopped.`) && call('DELETE', jobPath(job.id)));
  const canRetry = failures(counts) > 0 || job.retry_of !== '' && counts.succeeded < counts.total;
  const jobLink = id => h('a', {href: linkTo({job: id})}, h('code', id));
  return h('section.card.summary', {id: 'job'},
    h('header', h('h1', jobLabel(job)), jobBadge(job), h('div.controls',
      hasEnded(job) ? canRetry && changeButton('Retry failed tasks', () => retry(job), {id: 'retry'}) : changeButton('Cancel job', cancel, {id: 'cancel', class: 'danger'}))),
    progress(counts),
    legend(taskStates.filter(state => counts[state] > 0).map(state => [state, words(state), count(counts[state])])),
    facts([
      ['Id', h('code', job.id)],
      job.name && job.command && ['Command', h('code', job.command)],
      job.retry_of && ['Retry of', jobLink(job.retry_of)],
      job.retried_as && ['Retried as', jobLink(job.retried_as)],
      ['Class', h('span.class-mark', {class: job.class}, job.class)],
      job.suspended > 0 && ['Suspended', count(job.suspended)],
      job.awaiting > 0 && ['Awaiting jobs, transfers or room', count(job.awaiting)],
      ['Tenant', job.tenant],
      ['Scheduler', `${job.scheduler}${job.durable ? ' (durable)' : ''}`],
      ['Submitted', clock(job.submitted)],
      ['Submitted by', job.submitted_by],
      job.cancelled_by && ['Cancelled by', job.cancelled_by],
      ['Elapsed', duration(job.elapsed_ms)],
      !hasEnded(job) && ['Forecast', forecast ? `ends in ${duration(remaining(job))} ± ${duration(forecast.margin_ms)}, at ${clock(forecast.finish)}` : 'none yet'],
      forecast?.deadline_chance < 1 && ['Chance of meeting its deadline', `${Math.floor(100 * forecast.deadline_chance)}%`],
    ]));
}

// The scheduler says what it would run, since an earlier retry may have mended some of the tasks.
const retry = job => act('Retry', async ask => {
  const path = `${jobPath(job.id)}/retry`, {job: source, tasks, skipped} = await get(path);
  const question = [
    source !== job.id && 'This job has been retried, and what succeeded then is left out.',
    `Run ${plural(tasks, 'task')} as a new job?`,
    skipped > 0 && `That includes ${plural(skipped, 'skipped task')}.`,
  ];
  if (await ask(question.filter(Boolean).join(' '))) go(linkTo({job: (await call('POST', path)).id}));
});

const namedTasks = 5;

const reason = ({tasks, indexes, ids, message, workers}) => h('li',
  h('p', h('b', plural(tasks, 'task')), `: ${withSizes(message)}.`),
  h('ul.tags', workers.map(({count: n, reason: why, detail}) => h('li', `${plural(n, 'worker')}: ${words(why)} ${withSizes(detail)}`))),
  h('p.named', indexes.slice(0, namedTasks).map((index, i) => h('a', {href: linkWith(taskLink(index))}, ids[i] || `#${index}`)), tasks > namedTasks && '…'));
