// Helpers shared by the workloads. A workload prints JSON lines: `ready`; then, after a line on its
// standard input, the duration in `ms` of each run that it times; then `done`.
'use strict';
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
// Node.js 18 loads the global of this name on first use, which would stall the first timed run.
const { performance } = require('node:perf_hooks');
const { setTimeout: sleep } = require('node:timers/promises');

const writeMessage = (message) => fs.writeSync(1, `${JSON.stringify(message)}\n`);
const getTempPath = (name) => path.join(process.env.SCRATCH, name);

function makeFifo(name) {
  execFileSync('mkfifo', [getTempPath(name)]);
  return getTempPath(name);
}

async function waitForGo(details) {
  process.stdin.on('end', () => process.exit());
  // Written from a callback, so that start-up has ended when the test reads it.
  setTimeout(() => writeMessage({ ready: true, pid: process.pid, ...details }), 20);
  await once(process.stdin, 'data');
}

// Runs `job` `count` times, each in its own timer callback, and prints the timings.
async function repeatJob(job, count = 5, gapMs = 30) {
  const runs = [];
  while (runs.length < count) {
    await new Promise((resolve) => {
      setTimeout(function onTimer() {
        const startUnixMs = Date.now();
        const start = performance.now();
        const finish = () => resolve(runs.push({ job: job.name, ms: performance.now() - start, startUnixMs }));
        const result = job();
        if (result instanceof Promise) result.then(finish);
        else finish();
      }, gapMs);
    });
  }
  await sleep(gapMs);
  for (const run of runs) writeMessage(run);
}

// Returns a scenario that waits for "go" and then repeats one job.
const createRepeatScenario = (job, count) => () => waitForGo().then(() => repeatJob(job, count));

// Runs the scenario that the command line names.
async function runScenario(scenarios) {
  const [name, ...args] = process.argv.slice(2);
  const result = await scenarios[name](...args);
  await sleep(20);
  writeMessage({ done: true, ...result });
}

module.exports = { runScenario, waitForGo, makeFifo, repeatJob, createRepeatScenario, writeMessage, getTempPath, sleep };
