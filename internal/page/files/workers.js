// The workers, each with a bar of its slots.

import {h, redraw} from './dom.js';
import {byName, count, percent, plural, rough} from './format.js';
import {card, legend} from './parts.js';

const mostInDetail = 16, mostShown = 1000;
const mostCells = 32; // a worker with more slots has an undivided bar

let search = '';

const labelsOf = worker => Object.entries(worker.labels).map(([key, value]) => `${key}=${value}`);
const conditionOf = worker => worker.silent ? 'silent' : worker.draining ? 'draining' : null;

export function workerCard(workers) {
  const found = workers
    .filter(worker => [worker.name, conditionOf(worker), ...labelsOf(worker)].join(' ').toLowerCase().includes(search.trim().toLowerCase()))
    .sort((a, b) => byName(a.name, b.name));
  const total = field => found.reduce((sum, worker) => sum + worker[field], 0);
  const oninput = ({target}) => {
    search = target.value;
    redraw();
  };
  const controls = [
    legend([...['short', 'long', 'reserved'].map(kind => [kind, kind, count(total(kind))]), ['free', 'free', count(total('slots') - total('running'))]]),
    (workers.length > mostInDetail || search !== '') &&
      h('input', {type: 'search', value: search, placeholder: 'Name or label', 'aria-label': 'Find workers by name or label', oninput}),
  ];
  const detailed = found.length <= mostInDetail;
  return card('workers', 'Workers', controls,
    found.length > 0 && h('ul.workers', {class: detailed ? 'detailed' : 'compact'}, found.slice(0, mostShown).map(worker => tile(worker, detailed))),
    found.length > mostShown && h('p.empty', `And ${count(found.length - mostShown)} more. Search to see them.`),
    found.length === 0 && h('p.empty', workers.length > 0 ? 'No worker matches.' :
      ['No worker has joined. Start one with ', h('code', `harrier worker --join ${location.host}`)]));
}

function tile(worker, detailed) {
  const condition = conditionOf(worker);
  const use = `${worker.short} short and ${worker.long} long in ${plural(worker.slots, 'slot')}, ${worker.reserved} reserved`;
  const part = (kind, slots) => slots > 0 && h('i', {class: kind, style: `width: ${percent(slots / worker.slots)}`});
  const idleReserve = Math.min(worker.reserved, worker.slots - worker.running);
  return h('li', {'data-key': worker.boot_id, class: condition, title: [worker.name, worker.addr, condition, use].filter(Boolean).join('\n')},
    h('div.heading', h('b', worker.name), detailed && h('span', condition && h('em', `${condition} `), `${count(worker.running)} / ${count(worker.slots)}`)),
    h('div.slots', {role: 'img', 'aria-label': condition ? `${condition}, ${use}` : use, style: `--cells: ${worker.slots <= mostCells ? worker.slots : 1}`},
      part('long', worker.long), part('short', worker.short), part('free', worker.slots - worker.running - idleReserve), part('reserved', idleReserve)),
    detailed && h('ul.tags', [...labelsOf(worker), ...resourcesOf(worker)].map(tag => h('li', tag))));
}

const resourcesOf = ({resources, held}) => Object.entries(resources).map(([name, amount]) => {
  const [unit, suffix] = name === 'memory' ? [2 ** 30, ' GiB'] : [1, ''];
  return `${name} ${held[name] ? `${rough(held[name] / unit)} / ` : ''}${rough(amount / unit)}${suffix}`;
});
