// A loop that never sleeps, so that any delay to its thread is a long turn. Each line of input is a
// command: "forks" measures the fork rate, and an empty line reports the turns since the last one.
'use strict';
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');

const schedstatFd = fs.openSync('/proc/thread-self/schedstat');
const buffer = Buffer.alloc(64);
const turnsMs = new Float64Array(1 << 22);
const readRunDelayMs = () => buffer.latin1Slice(0, fs.readSync(schedstatFd, buffer, 0, buffer.length, 0)).split(' ')[1] / 1e6;
let [turnCount, maxOwnMs, previousMs, previousRunDelayMs] = [0, 0, 0, 0];

// The run delay is read on both sides of the clock, so that no wait for a CPU is missed.
function timeTurn() {
  const runDelayMs = readRunDelayMs();
  const nowMs = performance.now();
  const waitedMs = readRunDelayMs() - previousRunDelayMs;
  if (previousMs) {
    turnsMs[turnCount++] = nowMs - previousMs;
    maxOwnMs = Math.max(maxOwnMs, nowMs - previousMs - waitedMs);
  }
  [previousMs, previousRunDelayMs] = [nowMs, runDelayMs];
  setImmediate(timeTurn);
}

function measureForkRate() {
  const start = performance.now();
  let forkCount = 0;
  for (; performance.now() < start + 1000; forkCount++) spawnSync('/bin/true', { stdio: 'ignore' });
  return { forksPerS: 1000 * forkCount / (performance.now() - start) };
}

function summarizeTurns() {
  const sorted = turnsMs.subarray(0, turnCount).sort();
  return { p99Ms: sorted[Math.floor(0.99 * turnCount)], maxMs: sorted.at(-1), maxOwnMs };
}

process.stdin.on('end', () => process.exit()).on('data', (line) => {
  console.log(JSON.stringify(line.includes('forks') ? measureForkRate() : summarizeTurns()));
  turnCount = maxOwnMs = previousMs = 0;
});
turnsMs.fill(1);
fs.stat(__filename, () => console.log('{"ready":true}'));
timeTurn();
