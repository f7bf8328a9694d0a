// The chosen task, with what it printed or returned.

import {get, jobPath} from './api.js';
import {h} from './dom.js';
import {count, duration} from './format.js';
import {badge, button, card, facts, hasEnded} from './parts.js';
import {numberBelow} from './place.js';
import {whatRuns} from './tasks.js';
import {terminalText} from './terminal.js';

const mostShown = 100_000; // characters of one stream: a browser is slow to lay out megabytes

// exactly keeps a function's large integers, such as ids, from being rounded.
const exactly = (key, value, {source} = {}) => Number.isInteger(value) && !Number.isSafeInteger(value) && source ? JSON.rawJSON(source) : value;

const textOf = base64 => base64 && new TextDecoder().decode(Uint8Array.from(atob(base64), c => c.charCodeAt(0)));

export async function loadTask({job: jobID, task: asked}, total, before) {
  if (asked === undefined) return null;
  const index = numberBelow(total, asked);
  if (index === null) return {absence: `The job has no task “${asked}”. Its indexes run from 0 to ${count(total - 1)}.`};
  if (before?.index === index && before.result) return before;
  const task = await get(`${jobPath(jobID)}/tasks/${index}`, {}, exactly), {result} = task;
  const streams = !result ? [] : [
    ['error', result.error],
    ['stdout', result.stdout ?? textOf(result.stdout_base64)],
    ['stderr', result.stderr ?? textOf(result.stderr_base64)],
    ['output', result.output === null ? textOf(result.output_base64) : JSON.stringify(result.output, null, 2)],
  ];
  return {...task, streams: streams.filter(([, text]) => text)};
}

export function taskCard(task, cancel) {
  if (!task?.state) return card('task', 'Output', null, h('p.empty', task?.absence ?? 'Choose a task to see its output.'));
  const {result, streams} = task, ran = result?.attempt > 0;
  const absence = task.state === 'unknown' ? 'Its result was read, and is no longer kept.' : result ? 'It gave no output.' : 'Its output comes when it ends.';
  return card('task', `Task ${task.index}`, [badge(task.state), !hasEnded(task) && button('Cancel task', cancel, {id: 'cancel-task', class: 'danger'})],
    h('p.command', h('code', whatRuns(task))),
    facts([
      task.id && ['Id', task.id],
      task.worker && ['Worker', task.worker],
      task.attempt > 0 && ['Attempt', task.attempt],
      ran && ['Waited', duration(result.queued_ms)],
      ran && ['Ran', duration(result.run_ms)],
      task.exit_code !== null && ['Exit code', task.exit_code],
    ]),
    streams.map(([name, text]) => h('div.stream', {'data-key': `${task.index} ${name}`},
      h('h3', name, text.length > mostShown && ` (the last ${count(mostShown)} of ${count(text.length)} characters)`),
      h('pre', {id: name, tabindex: 0}, terminalText(text.slice(-mostShown))))),
    result?.truncated && h('p.note', 'The output was cut at the scheduler’s --max-output.'),
    streams.length === 0 && h('p.empty', absence));
}
