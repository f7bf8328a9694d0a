// Shows output as a terminal would: in colour, and with only the last of what carriage returns put on a line.

import {h} from './dom.js';

const colours = ['grey', 'red', 'green', 'amber', 'blue', 'violet', 'cyan', null]; // white would not show on white
const plain = {colour: null, bold: false};

// This matches a control sequence, a title or a link, another escape, or a control character other than a tab.
// An escape may be cut short, since the rest may not have been written yet.
const control = /(\x1b\[[0-?]*[ -/]*[@-~]?|\x1b\][^\x07\x1b\n]*|\x1b[ -/]*[0-~]?|[\x07\x08\n\r\x0e\x0f])/;

// terminalText gives strings, and spans for what has a style.
export function terminalText(text) {
  const runs = [];
  let style = plain, line = [], returned = false;
  const endLine = () => {
    for (const run of line) {
      if (runs.at(-1)?.style === run.style) runs.at(-1).text += run.text;
      else runs.push(run);
    }
    [line, returned] = [[], false];
  };
  text.split(control).forEach((piece, i) => {
    if (i % 2 === 0 && piece !== '') {
      if (returned) [line, returned] = [[], false];
      line.push({style, text: piece});
    } else if (piece === '\n') {
      line.push({style, text: piece});
      endLine();
    } else if (piece === '\r') {
      returned = true;
    } else if (piece === '\b' && line.length > 0) {
      line.at(-1).text = line.at(-1).text.slice(0, -1);
      if (line.at(-1).text === '') line.pop();
    } else if (/^\x1b\[[\d;:]*m$/.test(piece)) {
      style = restyle(style, piece.slice(2, -1).split(';').map(code => parseInt(code) || 0));
    }
  });
  endLine();
  return runs.map(run => run.style === plain ? run.text : h('span', {class: classOf(run.style)}, run.text));
}

const classOf = ({colour, bold}) => [colour && `ink-${colour}`, bold && 'bold'].filter(Boolean).join(' ');

// restyle knows bold and the sixteen colours of text. It leaves out the rest, which could make text hard to read.
function restyle({colour, bold}, codes) {
  while (codes.length > 0) {
    const code = codes.shift();
    if (code === 0) ({colour, bold} = plain);
    else if (code === 1 || code === 22) bold = code === 1;
    else if (code >= 30 && code <= 37 || code >= 90 && code <= 97) colour = colours[code % 10];
    else if (code === 38 || code === 39) colour = null;
    if (code === 38 || code === 48 || code === 58) codes.splice(0, codes[0] === 5 ? 2 : 4); // the parts of a finer colour
  }
  return colour || bold ? {colour, bold} : plain;
}
