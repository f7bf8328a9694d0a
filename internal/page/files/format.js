// Writes numbers and times for people.

const whole = new Intl.NumberFormat('en', {maximumFractionDigits: 0});
const tenths = new Intl.NumberFormat('en', {maximumFractionDigits: 1});
const short = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});
const time = new Intl.DateTimeFormat(undefined, {timeStyle: 'medium', hourCycle: 'h23'});
const dateAndTime = new Intl.DateTimeFormat(undefined, {dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23'});

export const count = n => whole.format(n);
export const rough = n => short.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const words = name => name.replaceAll('_', ' ');
export const percent = fraction => `${(100 * fraction).toFixed(3)}%`;

export function size(bytes) {
  const units = ['KiB', 'MiB', 'GiB', 'TiB', 'PiB'], unit = units.findLastIndex((_, i) => bytes >= 1024 ** (i + 1));
  return unit < 0 ? plural(bytes, 'byte') : `${tenths.format(bytes / 1024 ** (unit + 1))} ${units[unit]}`;
}

// withSizes rewrites the amounts of memory in a text from the scheduler.
export const withSizes = text => text.replace(/\bmemory=(\d+)/g, (_, bytes) => `memory=${size(Number(bytes))}`);

export function duration(ms) {
  if (ms === 0) return '0';
  if (ms < 0.9995) return `${rough(ms * 1000)} µs`;
  if (ms < 999.5) return `${rough(ms)} ms`;
  if (ms < 59_950) return `${rough(ms / 1000)} s`;
  const [parts, large, small] = ms < 3_599_500 ? [Math.round(ms / 1000), 'min', 's'] : [Math.round(ms / 60_000), 'h', 'min'];
  return `${count(Math.floor(parts / 60))} ${large}${parts % 60 > 0 ? ` ${parts % 60} ${small}` : ''}`;
}

export function clock(when) {
  const date = new Date(when);
  return (date.toDateString() === new Date().toDateString() ? time : dateAndTime).format(date);
}

// roundStep is the least of 1, 2 and 5 times a power of ten that reaches a size.
export function roundStep(size) {
  const decade = 10 ** Math.floor(Math.log10(size));
  return decade * [1, 2, 5, 10].find(factor => decade * factor >= size);
}

// byName puts worker-2 before worker-10.
export const byName = new Intl.Collator('en', {numeric: true}).compare;
