// The chosen task, with what it printed or returned.

import {act} from './actions.js';
import {Refusal, call, get, jobPath} from './api.js';
import {h} from './dom.js';
import {count, duration, size} from './format.js';
import {pane} from './pane.js';
import {badge, card, changeButton, facts, failedStates, hasEnded, stepTo} from './parts.js';
import {numberBelow} from './place.js';
import {Stream} from './stream.js';
import {whatRuns} from './tasks.js';
import {terminalText} from './terminal.js';

export async function loadTask({job: jobID, task: asked, attempt: askedAttempt}, total, before) {
  if (asked === undefined) return null;
  const index = numberBelow(total, asked), path = `${jobPath(jobID)}/tasks/${index}`;
  if (index === null) return {absence: `The job has no task “${asked}”. Its indexes run from 0 to ${count(total - 1)}.`};
  const same = before?.index === index, task = same && before.result ? before : await get(path, {output: false});
  const shownAttempt = numberBelow(task.attempt, askedAttempt) || task.attempt;
  const streams = same && before.shownAttempt === shownAttempt ? before.streams :
    shownAttempt === 0 ? [] : ['stdout', 'stderr'].map(name => new Stream(path, name, shownAttempt));
  // Output that cannot be had does not hide the rest of the job.
  const refusal = await Promise.all(streams.map(stream => stream.catchUp())).then(() => null, error => {
    if (!(error instanceof Refusal)) throw error;
    return error.message;
  });
  return {...task, jobID, path, shownAttempt, streams, refusal};
}

// followTask resolves to whether there is more output. The next loadTask reports any error.
export async function followTask(task) {
  const streams = task?.refusal ? [] : task?.streams ?? [], marks = () => streams.map(({end, size, extent}) => [end, size, extent]).join();
  const before = marks();
  await Promise.allSettled(streams.map(stream => stream.catchUp()));
  return marks() !== before;
}

export function taskCard(task) {
  if (!task?.state) return card('task', 'Output', null, h('p.empty', task?.absence ?? 'Choose a task to see its output.'));
  const {result} = task, ran = result?.attempt > 0;
  const cancel = () => act('Cancel the task', async ask =>
    await ask(`Cancel task ${task.index}?${task.has_dependants ? ' Those that come after it are skipped.' : ''}`) && call('DELETE', task.path));
  return card('task', `Task ${task.index}`, [badge(task.state), !hasEnded(task) && changeButton('Cancel task', cancel, {id: 'cancel-task', class: 'danger'})],
    h('p.command', h('code', whatRuns(task))),
    facts([
      task.id && ['Id', task.id],
      task.first_index != null && ['In the first job', `task ${task.first_index}`],
      task.worker && ['Worker', task.worker],
      task.attempt > 0 && ['Attempt', task.attempt],
      ran && ['Waited', duration(result.queued_ms)],
      ran && ['Ran', duration(result.run_ms)],
      task.cpu_ms != null && ['CPU', duration(task.cpu_ms)],
      task.peak_memory != null && ['Peak memory', size(task.peak_memory)],
      task.exit_code !== null && ['Exit code', task.exit_code],
    ]),
    task.attempt > 1 && attemptPager(task),
    result?.error && task.shownAttempt === task.attempt && h('div.stream', h('header', h('h3', 'error')), h('pre', {id: 'error', tabindex: 0}, terminalText(result.error))),
    output(task));
}

const attemptPager = ({attempt, shownAttempt}) => h('div.attempts',
  h('span.note', `The output of attempt ${shownAttempt} of ${attempt}`),
  h('div.choices',
    stepTo('Previous', shownAttempt > 1 && {attempt: shownAttempt - 1}, {id: 'previous-attempt'}),
    stepTo('Next', shownAttempt < attempt && {attempt: shownAttempt + 1 < attempt ? shownAttempt + 1 : null}, {id: 'next-attempt'})));

function output({jobID, index, func, state, attempt, shownAttempt, streams, refusal}) {
  const written = streams.filter(({size}) => size > 0), latest = shownAttempt === attempt;
  if (failedStates.includes(state) || !latest) written.reverse(); // the reason is most often at the end of stderr
  const absence = streams.some(({extent}) => extent === 'cut') ? 'Its output was not kept.' :
    hasEnded({state}) || !latest ? 'It gave no output.' : state === 'pending' ? 'It waits to start.' : 'It has written nothing yet.';
  return [
    written.map(stream => {
      const fileName = `${jobID}-task-${index}-attempt-${shownAttempt}.${stream.name}`;
      return func && stream.name === 'stdout' ? pane(stream, 'output', fileName, indented) : pane(stream, stream.name, fileName);
    }),
    refusal ? h('p.empty', `The scheduler says: ${refusal}.`) : written.length === 0 && h('p.empty', absence),
  ];
}

// exactly keeps a function's large integers, such as ids, from being rounded.
const exactly = (key, value, {source} = {}) => Number.isInteger(value) && !Number.isSafeInteger(value) && source ? JSON.rawJSON(source) : value;

function indented(text) {
  try {
    return JSON.stringify(JSON.parse(text, exactly), null, 2);
  } catch {
    return text; // a function may return any bytes
  }
}
