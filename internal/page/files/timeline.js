// Tasks as bars along time, with a band for each worker.

import {h} from './dom.js';
import {byName, duration, percent, roundStep, words} from './format.js';
import {linkWith} from './place.js';
import {runTime, taskLink} from './tasks.js';

// The steps of an axis that is longer than seconds suit, in minutes.
const minuteSteps = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60];

function stepFor(span) {
  const least = span / 6, minutes = minuteSteps.find(step => step * 60_000 >= least);
  if (least <= 10_000) return roundStep(least);
  return minutes ? minutes * 60_000 : roundStep(least / 3_600_000) * 3_600_000;
}

export function timeline(job, tasks, chosen) {
  const bars = tasks.filter(task => task.start_ms !== null).map(task => ({task, start: task.start_ms, end: task.start_ms + runTime(job, task)}));
  if (bars.length === 0) return h('p.empty', 'None of these tasks has started.');
  bars.sort((a, b) => a.start - b.start);
  const end = Math.max(...bars.map(bar => bar.end));
  // The wait before the first start is left out where it would squeeze the bars.
  const origin = bars[0].start > end / 4 ? bars[0].start : 0, span = 1.01 * Math.max(end - origin, 0.01), step = stepFor(span);
  const ticks = Array.from({length: Math.ceil(0.95 * span / step)}, (_, i) => i * step);
  const draw = ({task, start, end: stop, lane}) => h('a', {
    'data-key': task.index, href: linkWith(taskLink(task.index)), tabindex: -1, class: `${task.state}${task.index === chosen ? ' chosen' : ''}`,
    title: `${task.id || `#${task.index}`}: ${words(task.state)}, ${duration(stop - start)}`,
    style: `left: ${percent((start - origin) / span)}; width: ${percent((stop - start) / span)}; --lane: ${lane}`,
  });
  const bands = [...Map.groupBy(bars, bar => bar.task.worker)].sort(([a], [b]) => byName(a, b));
  return [
    // The list of tasks says the same to a screen reader and the keyboard.
    h('div.timeline', {'aria-hidden': 'true', class: bands.length > 16 && 'compact', style: `--step: ${percent(step / span)}`},
      h('div.axis', ticks.map(tick => h('span', {style: `left: ${percent(tick / span)}`}, duration(tick)))),
      h('div.scroll', {tabindex: -1}, bands.map(([worker, own]) => h('div.band', {'data-key': worker},
        h('b', {title: worker}, worker), h('div.lanes', {style: `--lanes: ${assignLanes(own)}`}, own.map(draw)))))),
    origin > 0 && h('p.note', `0 is ${duration(origin)} after the job was accepted.`),
  ];
}

// assignLanes puts each bar in the first free lane, and returns how many it took. It overlooks a slight overlap,
// since starts are not exact enough to tell whether one task began just before another ended, or just after.
function assignLanes(bars) {
  const ends = [];
  for (const bar of bars) {
    const free = ends.findIndex(end => end <= bar.start + Math.min((bar.end - bar.start) / 2, 5));
    bar.lane = free < 0 ? ends.length : free;
    ends[bar.lane] = bar.end;
  }
  return ends.length;
}
