// The whole cluster: its load, charts, workers and jobs.

import {complaint} from './actions.js';
import {get} from './api.js';
import {charts} from './charts.js';
import {h} from './dom.js';
import {count, plural, rough} from './format.js';
import {jobLists, loadJobs} from './jobs.js';
import {card, choices} from './parts.js';
import {workerCard} from './workers.js';

const secondsInRate = 10;

export const title = () => 'Overview';

export async function load(place, before) {
  const [stats, {workers}, jobs] = await Promise.all([
    get('stats', {seconds: place.minutes === '10' ? 600 : 120, class: place.class}),
    get('workers'),
    loadJobs(place, before?.jobs),
  ]);
  return {stats, workers, jobs};
}

export function render({stats, workers, jobs}, place) {
  const spans = choices('Span', place, 'minutes', {'2 min': null, '10 min': '10'});
  const classes = choices('Class', place, 'class', {All: null, Short: 'short', Long: 'long'});
  const {unreachable} = jobs.unfinished;
  return [
    h('h1.unseen', 'Overview'),
    unreachable.length > 0 && h('p.warning', `Some jobs are missing. No answer from: ${unreachable.join(', ')}.`),
    tiles(stats, workers, place.class),
    card('activity', 'Rate and latency', [classes, spans], charts(stats)),
    workerCard(workers),
    complaint(),
    jobLists(jobs, place),
  ];
}

function tiles(stats, workers, jobClass) {
  const sum = (list, field) => list.reduce((total, item) => total + item[field], 0);
  const recent = stats.samples.slice(-Math.ceil(secondsInRate * 1000 / stats.step_ms));
  const rate = (sum(recent, 'succeeded') + sum(recent, 'failed')) / secondsInRate;
  const lent = sum(workers, 'lent');
  const tile = (name, value, note) => h('div.card', h('dt', name), h('dd.value', value), h('dd.note', note));
  return h('dl.tiles',
    tile('Tasks a second', rough(rate), `${jobClass ? `of ${jobClass} jobs, ` : ''}over ${secondsInRate} s`),
    tile('Slots in use', [count(sum(workers, 'running')), h('small', ` of ${count(sum(workers, 'slots'))}`)],
      `on ${plural(workers.length, 'worker')}${lent > 0 ? `, ${count(lent)} lent` : ''}`),
    tile('Tasks waiting', count(stats.pending), `and ${count(stats.running)} running`),
    tile('Unfinished jobs', count(stats.jobs), `on ${plural(stats.schedulers, 'scheduler')}`));
}
