// Shows a stream: its text, and the buttons that move through it.

import {act} from './actions.js';
import {h, redraw, show} from './dom.js';
import {size} from './format.js';
import {button} from './parts.js';
import {terminalText} from './terminal.js';

const slack = 4; // pixels from the bottom that still count as being at it

const downloading = new WeakSet(); // of streams

const belowView = pre => pre.scrollHeight - pre.scrollTop - pre.clientHeight;

// pane takes the name to show, the name to save under, and a function that may lay the text out better.
export function pane(stream, title, fileName, layOut = text => text) {
  const {start, end, following} = stream, partial = start > 0 || end < stream.size;
  // A window that the reader has moved does not jump to the end when they scroll to its bottom.
  const onscroll = ({target: pre}) => {
    const follows = belowView(pre) < slack && (stream.following || pre.reachedEnd);
    if (follows === stream.following) return;
    stream.following = follows;
    redraw();
  };
  const fill = pre => {
    if (pre.bytes === stream.bytes && pre.extent === stream.extent) return;
    // The reader may have scrolled since the last frame, which is when scroll events come.
    if (pre.bytes && pre.scrollTop < pre.placedAt && belowView(pre) >= slack) stream.following = false;
    Object.assign(pre, {bytes: stream.bytes, extent: stream.extent, reachedEnd: stream.following || stream.end === stream.size});
    show(pre, terminalText(layOut(stream.text)));
    if (stream.following) pre.scrollTop = pre.scrollHeight;
    pre.placedAt = pre.scrollTop;
  };
  return h('div.stream', {id: `${title}-pane`, 'data-key': `${stream.path} ${stream.attempt}`},
    h('header', h('h3', title), h('span.note', partial ? `${size(end - start)} of ${size(stream.size)}` : size(stream.size)),
      h('div.controls', (partial || !following) && moves(stream, title), downloadButton(stream, fileName))),
    h('pre', {id: title, tabindex: 0, onscroll, onfill: fill}),
    stream.extent === 'cut' && h('p.note', 'The rest of it was not kept.'));
}

function moves(stream, title) {
  const move = (label, possible, change) =>
    button(label, possible && (() => act(label, () => change(document.getElementById(title)))), {class: label.toLowerCase()});
  // A change above what the reader sees must not move that.
  const changeAbove = pre => {
    const below = belowView(pre);
    redraw();
    pre.scrollTop = pre.scrollHeight - pre.clientHeight - below;
  };
  return h('div.choices',
    move('Start', true, async pre => {
      await stream.toStart();
      redraw();
      pre.scrollTop = 0;
    }),
    move('Earlier', stream.start > 0, async pre => {
      await stream.addEarlier();
      const height = pre.scrollHeight;
      redraw();
      pre.scrollTop = pre.scrollHeight - height - pre.clientHeight / 2; // where the new part meets the old
      stream.shedLater();
    }),
    move('Later', stream.end < stream.size, async pre => {
      await stream.addLater();
      const height = pre.scrollHeight;
      redraw();
      pre.scrollTop = height - pre.clientHeight / 2;
      stream.shedEarlier();
      changeAbove(pre);
    }),
    move('End', !stream.following, async pre => {
      pre.placedAt = 0; // or fill would find that the reader has scrolled up
      await stream.toEnd();
    }));
}

// A plain link could not carry the token, so the page fetches the stream and then hands it to the browser.
function downloadButton(stream, fileName) {
  const download = () => act('Download', async () => {
    downloading.add(stream);
    redraw();
    const href = URL.createObjectURL(await stream.whole().finally(() => downloading.delete(stream)));
    h('a', {href, download: fileName}).click();
    URL.revokeObjectURL(href);
  });
  return downloading.has(stream) ? button('Downloading…', null, {class: 'download'}) : button('Download', download, {class: 'download'});
}
