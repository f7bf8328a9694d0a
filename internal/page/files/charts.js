// Rate and latency over time. The pointer or the arrow keys pick a moment, whose figures the legends then give.

import {h, redraw, svg} from './dom.js';
import {clock, duration, percent, rough, roundStep} from './format.js';
import {legend} from './parts.js';

let picked = null; // a sample's index

function pick(index) {
  if (index === picked) return;
  picked = index;
  redraw();
}

const latency = ms => ms < 1000 ? duration(ms) : `${rough(ms / 1000)} s`; // which suits a scale of decades

export function charts({samples, step_ms}) {
  const rate = field => samples.map(sample => sample[field] * 1000 / step_ms);
  const quantiles = field => ['p50', 'p99'].map(q => ({kind: q, values: samples.map(sample => sample[field]?.[q] ?? null)}));
  const rates = [{kind: 'succeeded', values: rate('succeeded'), filled: true}, {kind: 'failed', values: rate('failed'), rare: true}];
  return h('div.charts',
    chart('Tasks a second', samples, rates, linearScale, rough),
    chart('A task’s wait to start', samples, quantiles('queued_ms'), logScale, latency),
    chart('A job’s time to end', samples, quantiles('elapsed_ms'), logScale, latency));
}

// A scale has the values of its grid lines, and gives a value's height from 0 to 1.
function linearScale(values) {
  const most = Math.max(2, ...values), step = roundStep(most / 4), steps = Math.ceil(most / step);
  return {ticks: Array.from({length: steps + 1}, (_, i) => i * step), height: value => value / (steps * step)};
}

function logScale(values) {
  const powers = values.length > 0 ? values.map(value => Math.log10(Math.max(value, 0.01))) : [-1, 2];
  const low = Math.floor(Math.min(...powers)), decades = Math.max(1, Math.ceil(Math.max(...powers)) - low);
  const stride = Math.ceil(decades / 5), steps = Math.ceil(decades / stride);
  return {
    ticks: Array.from({length: steps + 1}, (_, i) => 10 ** (low + i * stride)),
    height: value => Math.max(0, Math.log10(value) - low) / (steps * stride),
  };
}

function chart(name, samples, series, scaleOf, write) {
  const scale = scaleOf(series.flatMap(({values}) => values).filter(value => value !== null));
  const last = samples.length - 1, within = index => Math.min(Math.max(index, 0), last);
  const at = picked ?? within(series[0].values.findLastIndex(value => value !== null));
  const readings = series.map(({kind, values}) => [kind, kind, values[at] === null ? '–' : write(values[at])]);
  const input = {
    onpointermove: ({clientX, currentTarget}) => {
      const {left, width} = currentTarget.getBoundingClientRect();
      pick(within(Math.round((clientX - left) / width * last)));
    },
    onkeydown: event => {
      const index = {ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last}[event.key];
      if (index === undefined) return;
      event.preventDefault();
      pick(within(index));
    },
    onpointerleave: () => pick(null),
    onblur: () => pick(null),
  };
  const spoken = {
    role: 'slider', tabindex: 0, 'aria-label': name, 'aria-valuemin': 0, 'aria-valuemax': last, 'aria-valuenow': at,
    'aria-valuetext': `${clock(samples[at].start)}: ${readings.map(([, label, value]) => `${label} ${value}`).join(', ')}`,
  };
  return h('figure',
    h('figcaption', h('h3', name), legend(readings)),
    h('div.plot', input, spoken,
      scale.ticks.map(tick => h('div.rule', {style: `bottom: ${percent(scale.height(tick))}`}, h('span', write(tick)))),
      svg('svg', {viewBox: `0 0 ${last} 100`, preserveAspectRatio: 'none'}, series.map(one => line(one, scale))),
      picked !== null && h('div.cursor', {style: `left: ${percent(at / last)}`})),
    h('div.times', h('span', clock(samples[0].start)), picked !== null && h('b', clock(samples[at].start)), h('span', clock(samples[last].start))));
}

// line breaks where nothing was measured, or where a rare thing did not happen. A lone value is a dot.
function line({kind, values, filled, rare}, scale) {
  if (!values.some(Boolean)) return null;
  const points = values.map((value, i) => value === null || rare && value === 0 ? null : `${i},${(100 - 100 * scale.height(value)).toFixed(2)}`);
  const stroke = points.map((point, i) => point === null ? '' : points[i - 1] ? `L${point}` : `M${point}h0`).join('');
  const dots = points.map((point, i) => point && !points[i - 1] && !points[i + 1] ? `M${point}h0` : '').join('');
  return svg('g', {class: kind}, filled && svg('path.area', {d: `${stroke}V100H0Z`}), svg('path.line', {d: stroke}), svg('path.dots', {d: dots}));
}
