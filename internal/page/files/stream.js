// A window on one attempt's stdout or stderr. It asks for ranges, so a stream of gigabytes costs no more than a short one.
// It does not use ?follow, since a browser has only six connections to a host for all of its tabs.

import {send} from './api.js';

const partSize = 64 << 10;
const mostFollowed = 2 * partSize, mostHeld = 8 * partSize; // a browser is slow to lay out megabytes
const longestHiddenLine = 1024;

function joined(first, second) {
  const bytes = new Uint8Array(first.length + second.length);
  bytes.set(first);
  bytes.set(second, first.length);
  return bytes;
}

export class Stream {
  start = 0; // where bytes begins in the stream
  bytes = new Uint8Array();
  size = null; // of the stream so far; null until the first answer
  extent = 'growing'; // or whole, or cut if the rest was lost
  following = true; // the window moves with the stream's end
  #queue = Promise.resolve();

  constructor(taskPath, name, attempt) {
    Object.assign(this, {path: `${taskPath}/${name}`, name, attempt});
  }

  get end() { return this.start + this.bytes.length; }

  // text leaves out the line or the character that the window begins in, and a character that it ends in.
  get text() {
    const {start, bytes} = this, newline = bytes.subarray(0, longestHiddenLine).indexOf(10);
    const from = start === 0 ? 0 : newline >= 0 ? newline + 1 : Math.max(0, bytes.subarray(0, 4).findIndex(byte => byte >> 6 !== 2));
    return new TextDecoder().decode(bytes.subarray(from), {stream: this.extent === 'growing' || this.end < this.size});
  }

  // catchUp learns the stream's size, and moves a window that follows to its end.
  catchUp = () => this.#inTurn(async () => {
    if (this.extent !== 'growing' && (!this.following || this.end >= this.size)) return;
    if (this.size === null) return this.#showEnd();
    if (!this.following) return this.#read('-1'); // only for its size
    const part = await this.#read(`${this.end}-${this.end + mostFollowed - 1}`);
    if (!this.following || part.bytes.length === 0) return;
    if (this.size > this.end + part.bytes.length) return this.#showEnd();
    this.bytes = joined(this.bytes, part.bytes);
    this.#keepLast(mostFollowed);
  });

  toStart = () => this.#inTurn(async () => {
    this.following = false;
    Object.assign(this, await this.#read(`0-${partSize - 1}`));
  });

  toEnd = () => this.#inTurn(() => {
    this.following = true;
    return this.#showEnd();
  });

  addEarlier = () => this.#inTurn(async () => {
    this.following = false;
    if (this.start === 0) return;
    const part = await this.#read(`${Math.max(0, this.start - partSize)}-${this.start - 1}`);
    [this.start, this.bytes] = [part.start, joined(part.bytes, this.bytes)];
  });

  addLater = () => this.#inTurn(async () => {
    const part = await this.#read(`${this.end}-${this.end + partSize - 1}`);
    this.bytes = joined(this.bytes, part.bytes);
  });

  // These two make room after a part was added at the other side.
  shedEarlier() { this.#keepLast(mostHeld); }
  shedLater() { this.bytes = this.bytes.subarray(0, mostHeld); }

  // whole has no deadline, since it may take long. The browser keeps a large blob on its disk.
  async whole() {
    const blob = await (await send('GET', this.path, {attempt: this.attempt}, {signal: null})).blob();
    return blob.slice(0, blob.size, 'application/octet-stream'); // so that it is never taken for a page
  }

  async #showEnd() {
    const part = await this.#read(`-${partSize}`);
    if (this.following) Object.assign(this, part);
  }

  #keepLast(most) {
    const excess = Math.max(0, this.bytes.length - most);
    if (excess > 0) [this.start, this.bytes] = [this.start + excess, this.bytes.subarray(excess)];
  }

  async #read(range) {
    const answer = await send('GET', this.path, {attempt: this.attempt}, {headers: {Range: `bytes=${range}`}});
    const body = new Uint8Array(await answer.arrayBuffer()), bytes = answer.ok ? body : new Uint8Array();
    const [, start = 0, size = bytes.length] = answer.headers.get('Content-Range')?.match(/ (?:(\d+)-\d+|\*)\/(\d+)/) ?? [];
    [this.size, this.extent] = [Number(size), answer.headers.get('Harrier-Output')];
    return {start: Number(start), bytes};
  }

  // inTurn runs one change at a time, since each starts from where the last left the window.
  #inTurn(change) {
    const done = this.#queue.then(change);
    this.#queue = done.catch(() => {}); // the caller gets the error
    return done;
  }
}
