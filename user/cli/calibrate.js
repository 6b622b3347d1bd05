// Measures the Worker start and yield costs for place(). `looplat calibrate` runs it.
'use strict';
const { once } = require('events');
const { Worker } = require('worker_threads');

const START_COUNT = 9;
const YIELD_COUNT = 2000;

/** @param {number[]} values */
function median(values) {
  return values.sort((a, b) => a - b)[values.length >> 1];
}

/** Returns the time from `new Worker` to the result of an empty job, in milliseconds. */
async function timeWorkerStart() {
  const start = performance.now();
  const worker = new Worker('require("worker_threads").parentPort.postMessage(0)', { eval: true });
  const exited = once(worker, 'exit');
  await once(worker, 'message');
  const ms = performance.now() - start;
  await exited;
  return ms;
}

async function timeYield() {
  const start = performance.now();
  await new Promise((resolve) => setImmediate(resolve));
  return performance.now() - start;
}

async function main() {
  const starts = [];
  const yields = [];
  while (starts.length < START_COUNT) starts.push(await timeWorkerStart());
  while (yields.length < YIELD_COUNT) yields.push(await timeYield());
  console.log(`[costs]\nworker-start=${median(starts).toFixed(3)}ms\nyield=${median(yields).toFixed(6)}ms`);
}

main();
