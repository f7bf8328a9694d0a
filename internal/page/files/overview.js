// The whole cluster: its load, charts, workers and jobs.

import {get} from './api.js';
import {charts} from './charts.js';
import {h} from './dom.js';
import {clock, count, duration, plural, rough} from './format.js';
import {card, choices, failures, jobBadge, progress, remaining, stepTo, table} from './parts.js';
import {linkTo} from './place.js';
import {workerCard} from './workers.js';

const jobsPerPage = 10;
const secondsInRate = 10;

// The address holds the cursor of each page up to the present one, since a list can only be asked for what is older.
const trail = field => field ? field.split(' ') : [];

export const title = () => 'Overview';

// Unfinished jobs have a list of their own, or a stream of short ones would bury the long.
export async function load(place, before) {
  const [stats, {workers}, unfinished, ended] = await Promise.all([
    get('stats', {seconds: place.minutes === '10' ? 600 : 120, class: place.class}),
    get('workers'),
    get('jobs', {state: 'pending,running', limit: jobsPerPage, cursor: trail(place.unfinished).at(-1)}),
    get('jobs', {state: place.state ?? 'succeeded,failed,cancelled', limit: jobsPerPage, cursor: trail(place.ended).at(-1)}),
  ]);
  unfinished.jobs = unfinished.jobs.filter(job => !ended.jobs.some(({id}) => id === job.id));
  // The list keeps the height that it lately had, so that what is below does not jump as short jobs come and go.
  const lengths = [...before?.lengths.slice(-30) ?? [], unfinished.jobs.length];
  return {stats, workers, unfinished, ended, lengths};
}

export function render({stats, workers, unfinished, ended, lengths}, place) {
  const spans = choices('Span', place, 'minutes', {'2 min': null, '10 min': '10'});
  const classes = choices('Class', place, 'class', {All: null, Short: 'short', Long: 'long'});
  const states = choices('State', place, 'state', {All: null, Failed: 'failed', Cancelled: 'cancelled'}, {ended: null});
  return [
    h('h1.unseen', 'Overview'),
    unfinished.unreachable.length > 0 && h('p.warning', `Some jobs are missing. No answer from: ${unfinished.unreachable.join(', ')}.`),
    tiles(stats, workers, place.class),
    card('activity', 'Rate and latency', [classes, spans], charts(stats)),
    workerCard(workers),
    card('unfinished', 'Unfinished jobs', pager('unfinished', unfinished, place),
      h('div.steady', {style: `--rows: ${Math.max(...lengths)}`}, jobTable(unfinished.jobs, 'Time left') ??
        h('p.empty', place.unfinished ? 'No older job is still running or waiting.' :
          ['No job is running or waiting. Try ', h('code', `harrier run --addr ${location.host} -- echo ::: a b c`)]))),
    card('ended', 'Ended jobs', [states, pager('ended', ended, place)], jobTable(ended.jobs, 'Failures') ??
      h('p.empty', place.ended ? 'No older job is kept.' : 'None is kept.')),
  ];
}

function tiles(stats, workers, jobClass) {
  const sum = (list, field) => list.reduce((total, item) => total + item[field], 0);
  const recent = stats.samples.slice(-Math.ceil(secondsInRate * 1000 / stats.step_ms));
  const rate = (sum(recent, 'succeeded') + sum(recent, 'failed')) / secondsInRate;
  const tile = (name, value, note) => h('div.card', h('dt', name), h('dd.value', value), h('dd.note', note));
  return h('dl.tiles',
    tile('Tasks a second', rough(rate), `${jobClass ? `of ${jobClass} jobs, ` : ''}over ${secondsInRate} s`),
    tile('Slots in use', [count(sum(workers, 'running')), h('small', ` of ${count(sum(workers, 'slots'))}`)], `on ${plural(workers.length, 'worker')}`),
    tile('Tasks waiting', count(stats.pending), `and ${count(stats.running)} running`),
    tile('Unfinished jobs', count(stats.jobs), `on ${plural(stats.schedulers, 'scheduler')}`));
}

function pager(field, {next}, place) {
  const cursors = trail(place[field]), to = list => ({[field]: list.join(' ') || null});
  return Boolean(next || place[field]) && h('div.choices',
    stepTo('Newest', place[field] && to([])),
    stepTo('Newer', place[field] && to(cursors.slice(0, -1)), {id: `${field}-newer`}),
    stepTo('Older', next && to([...cursors, next]), {id: `${field}-older`}));
}

function jobTable(jobs, lastHeading) {
  if (jobs.length === 0) return null;
  const columns = [
    ['name', 'Job'], ['state', 'State'], ['tasks', 'Tasks'], ['class wide', 'Class'], ['scheduler widest', 'Scheduler'],
    ['number widest', 'Submitted'], ['number wide', 'Elapsed'], ['number wide', lastHeading],
  ];
  return table(columns, jobs.map(job => {
    const {total, pending, running} = job.counts;
    const last = lastHeading === 'Failures' ? failures(job.counts) > 0 && count(failures(job.counts)) : job.forecast && `≈ ${duration(remaining(job))}`;
    return {key: job.id, cells: [
      h('a', {href: linkTo({job: job.id}), title: job.name}, job.name || job.id),
      jobBadge(job),
      h('div.share', progress(job.counts), h('span', `${count(total - pending - running)} / ${count(total)}`)),
      h('span.class-mark', {class: job.class}, job.class),
      job.scheduler, clock(job.submitted), duration(job.elapsed_ms), last || '–',
    ]};
  }));
}
