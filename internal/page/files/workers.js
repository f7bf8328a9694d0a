// The workers, each with a bar of its slots.

import {h, redraw} from './dom.js';
import {byName, count, percent, plural, size} from './format.js';
import {card, legend} from './parts.js';

const mostInDetail = 16, mostShown = 1000;
const mostCells = 32; // a worker with more slots has an undivided bar

let search = '';

const labelsOf = worker => Object.entries(worker.labels).map(([key, value]) => `${key}=${value}`);
const conditionOf = worker => worker.silent ? 'silent' : worker.draining ? 'draining' : null;

const slotKinds = ['long', 'short', 'free', 'reserved'];

// slotsOf counts as reserved only what is free, since the reserve is a number and not particular slots.
// A slot that is lent to a short task counts as short, so the kinds never add up to more than the slots.
function slotsOf({slots, running, short, reserved, silent, draining}) {
  const idle = silent || draining ? 0 : slots - running;
  const long = Math.max(0, running - short);
  return {long, short: running - long, free: Math.max(0, idle - reserved), reserved: Math.min(reserved, idle)};
}

export function workerCard(workers) {
  const found = workers
    .filter(worker => [worker.name, conditionOf(worker), ...labelsOf(worker)].join(' ').toLowerCase().includes(search.trim().toLowerCase()))
    .sort((a, b) => byName(a.name, b.name));
  const oninput = ({target}) => {
    search = target.value;
    redraw();
  };
  const controls = [
    [...Map.groupBy(found, conditionOf)].map(([condition, {length}]) => condition && h('span.badge.failed', `${count(length)} ${condition}`)),
    legend(slotKinds.map(kind => [kind, kind, count(found.reduce((sum, worker) => sum + slotsOf(worker)[kind], 0))])),
    (workers.length > mostInDetail || search !== '') &&
      h('input', {type: 'search', value: search, placeholder: 'Name or label', 'aria-label': 'Find workers by name or label', oninput}),
  ];
  const detailed = found.length <= mostInDetail, listed = found.slice(0, mostShown);
  const longestName = Math.max(...listed.map(({name}) => name.length));
  return card('workers', 'Workers', controls,
    found.length > 0 && h('ul.workers', {class: detailed ? 'detailed' : 'compact', style: `--longest-name: ${longestName}`},
      listed.map(worker => tile(worker, detailed))),
    found.length > mostShown && h('p.empty', `And ${count(found.length - mostShown)} more. Search to see them.`),
    found.length === 0 && h('p.empty', workers.length > 0 ? 'No worker matches.' :
      ['No worker has joined. Start one with ', h('code', `harrier worker --join ${location.host}`)]));
}

function tile(worker, detailed) {
  const condition = conditionOf(worker);
  const lending = worker.lends ? `${worker.lent} lent` : 'does not lend';
  const use = `${worker.short} short and ${worker.long} long in ${plural(worker.slots, 'slot')}, ${worker.reserved} reserved, ${lending}`;
  const notes = ['lent', 'paused', 'reserved'].filter(field => worker[field] > 0).map(field => `${count(worker[field])} ${field}`);
  const slots = slotsOf(worker), aside = condition ?? (notes.length > 0 && notes.join(', '));
  return h('li', {'data-key': worker.boot_id, class: condition, title: [worker.name, worker.addr, condition, use].filter(Boolean).join('\n')},
    h('div.heading', h('b', worker.name), detailed && h('span', aside && h('small', aside), `${count(worker.running)} / ${count(worker.slots)}`)),
    h('div.slots', {role: 'img', 'aria-label': condition ? `${condition}, ${use}` : use, style: `--cells: ${worker.slots <= mostCells ? worker.slots : 1}`},
      slotKinds.map(kind => slots[kind] > 0 && h('i', {class: kind, style: `width: ${percent(slots[kind] / worker.slots)}`}))),
    detailed && h('ul.tags', [...labelsOf(worker), ...resourcesOf(worker)].map(tag => h('li', tag))));
}

const resourcesOf = ({resources, held}) => Object.entries(resources).map(([name, amount]) => {
  const write = name === 'memory' ? size : String;
  return `${name} ${held[name] ? `${write(held[name])} / ` : ''}${write(amount)}`;
});
