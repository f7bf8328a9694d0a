// Runs what a button asks for, and keeps the reason if it fails.

import {causeOf} from './api.js';
import {h, refresh} from './dom.js';
import {place} from './place.js';

let failure = null; // {job, message} of the last action; the overview has no job

export const complaint = () => failure !== null && failure.job === place().job && h('p.warning', {id: 'complaint', role: 'alert'}, failure.message);

// act gives the action a function that asks a question, and resolves to whether the user agreed.
export async function act(name, action) {
  const {job} = place();
  failure = null;
  try {
    await action(question => confirmed(question, name));
  } catch (error) {
    failure = {job, message: `“${name}” failed: ${causeOf(error)}.`};
  }
  refresh();
}

function confirmed(question, agreement) {
  const dialog = document.getElementById('question');
  document.getElementById('question-text').textContent = question;
  document.getElementById('agree').textContent = agreement;
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise(resolve => {
    dialog.onclose = () => dialog.open || resolve(dialog.returnValue === 'yes'); // the last question's event may come late
  });
}
