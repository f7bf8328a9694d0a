// Small pieces that several views share.

import {holder} from './api.js';
import {h} from './dom.js';
import {count, percent, words} from './format.js';
import {go, linkWith} from './place.js';

export const card = (id, title, controls, ...body) =>
  h('section.card', {id, 'data-key': id, 'aria-labelledby': `${id}-title`},
    h('header', h('h2', {id: `${id}-title`}, title), h('div.controls', controls)), body);

export const badge = state => h('span.badge', {class: state}, words(state));

export const legend = entries =>
  h('ul.legend', entries.map(([kind, label, value]) => h('li', h('i', {class: kind}), label, value != null && h('b', value))));

export const facts = pairs =>
  h('dl.facts', pairs.filter(Boolean).map(([name, value]) => h('div', {'data-key': name}, h('dt', name), h('dd', value))));

// button is never truly disabled, since that would drop the keyboard's focus.
export const button = (label, action, attributes = {}) =>
  h('button', {type: 'button', 'aria-disabled': !action && 'true', onclick: action || null, ...attributes}, label);

// changeButton is greyed out for a token that is read only.
export const changeButton = (label, action, attributes) => button(label, !holder().read_only && action, attributes);

// stepTo is a button that changes the place, or is greyed out if there are no changes.
export const stepTo = (label, changes, attributes) => button(label, changes && (() => go(linkWith(changes))), attributes);

// choices is buttons that each give one field of the place a value.
export const choices = (label, place, field, values, otherChanges = {}) => h('div.choices', {role: 'group', 'aria-label': label},
  Object.entries(values).map(([text, value]) =>
    stepTo(text, {[field]: value, ...otherChanges}, {'aria-pressed': String(value === (place[field] ?? null))})));

export const taskStates = ['succeeded', 'failed', 'timed_out', 'lost', 'skipped', 'cancelled', 'running', 'pending'];
export const failedStates = ['failed', 'timed_out', 'lost'];
export const failures = counts => failedStates.reduce((sum, state) => sum + counts[state], 0);
export const hasEnded = ({state}) => state !== 'pending' && state !== 'running';

export const jobLabel = job => job.name || job.command || job.id;

export const jobBadge = job => badge(job.paused && !hasEnded(job) ? 'paused' : job.state);

export function progress(counts) {
  const states = taskStates.filter(state => counts[state] > 0);
  return h('div.progress', {role: 'img', 'aria-label': states.map(state => `${count(counts[state])} ${words(state)}`).join(', ')},
    states.map(state => h('i', {class: state, style: `width: ${percent(counts[state] / counts.total)}`})));
}

// remaining compares two of the scheduler's times, so the browser's clock may be wrong.
export const remaining = job => Math.max(0, Date.parse(job.forecast.finish) - Date.parse(job.submitted) - job.elapsed_ms);

// table takes columns as [class, heading]. The arrow keys move between its rows' links.
export const table = (columns, rows) => h('table', {onkeydown: moveBetweenRows},
  h('thead', h('tr', columns.map(([kind, heading]) => h('th', {class: kind, scope: 'col'}, heading)))),
  h('tbody', rows.map(({key, current, cells}) => h('tr', {'data-key': key, 'aria-current': current && 'true', onclick: followRow},
    cells.map((cell, i) => h('td', {class: columns[i][0]}, cell))))));

function followRow({target, currentTarget}) {
  if (!target.closest('a, input') && getSelection().isCollapsed) currentTarget.querySelector('a').click();
}

function moveBetweenRows(event) {
  const links = [...event.currentTarget.querySelectorAll('a')], at = links.indexOf(event.target);
  const next = links[{ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: links.length - 1}[event.key]];
  if (next) {
    event.preventDefault();
    next.focus();
  }
}
