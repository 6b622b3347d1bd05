// A service with several faults at once, and one function before and after attempts to fix it.
'use strict';
const crypto = require('node:crypto');
const { promisify } = require('node:util');
const { runScenario, waitForGo, repeatJob, createRepeatScenario, sleep } = require('./scenario_runner');

const pbkdf2 = promisify(crypto.pbkdf2);

function renderPage() {
  for (const end = performance.now() + 30; performance.now() < end;);
}

function deriveKey() {
  crypto.pbkdf2Sync('secret', 'salt', 100_000, 64, 'sha512');
}

const hashPassword = () => pbkdf2('secret', 'salt', 60_000, 64, 'sha512');

const createImportScenario = (slices, sliceMs, yieldToLoop) => createRepeatScenario(async function importRows() {
  for (let slice = 0; slice < slices; slice++) {
    if (yieldToLoop) await yieldToLoop();
    for (const end = performance.now() + sliceMs; performance.now() < end;);
  }
});

runScenario({
  async mixed() {
    await waitForGo();
    await repeatJob(renderPage, 5);
    await sleep(1800);
    await repeatJob(deriveKey, 3);
    await hashPassword();
  },
  endless: (ms) => waitForGo().then(() => repeatJob(() => (ms ? crypto.scryptSync('a', 'b', 8, { N: 512 }) : renderPage()), Infinity, ms ? 1 : 30)),
  whole: createImportScenario(1, 80),
  halved: createImportScenario(1, 25),
  sliced: createImportScenario(20, 4, () => new Promise(setImmediate)),
  falselySliced: createImportScenario(20, 4, () => null),
});
