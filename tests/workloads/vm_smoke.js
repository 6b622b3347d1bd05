// Scenarios that are short even under emulation.
'use strict';
const { execSync } = require('node:child_process');
const crypto = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const { runScenario, waitForGo, repeatJob, createRepeatScenario, sleep } = require('./scenario_runner');

// Symbolization under emulation exceeds looplat's CPU limit, which then allows one sample a second.
const STALL_MS = 3000;

function mixBits(hash) {
  for (let i = 0; i < 20_000; i++) hash = (Math.imul(hash, 31) + i) | 0;
  return hash;
}

// It seldom reads the clock, because under emulation that would attract most samples.
function sumRange(durationMs = STALL_MS) {
  let hash = 1;
  for (const end = Date.now() + durationMs; Date.now() < end;) {
    for (let i = 0; i < 100; i++) hash = mixBits(hash); // the calling line
  }
  return hash;
}

function runCommand() {
  execSync('/bin/sleep 1; true');
}

// The write returns once the guest's init has thawed the cgroup.
function freezeSelf() {
  fs.writeFileSync('/freezer/target/cgroup.procs', String(process.pid));
  fs.writeFileSync('/freezer/target/freezer.state', 'FROZEN');
}

function hashPassword(done) {
  crypto.pbkdf2('secret', 'salt', 8000, 64, 'sha512', done);
}

// A long computation, a sleep, pool tasks and short callbacks, with a child process now and then.
async function runMixedLoad() {
  const futexWord = new Int32Array(new SharedArrayBuffer(4));
  for (let round = 0; ; round++) {
    for (const end = Date.now() + 30; Date.now() < end;) mixBits(round);
    Atomics.wait(futexWord, 0, 0, 2);
    await Promise.all([fs.promises.stat(__filename), new Promise((resolve) => crypto.randomBytes(1 << 16, resolve))]);
    for (let i = 0; i < 5; i++) await new Promise(setImmediate);
    if (round % 8 === 0) execSync('true');
    await sleep(5);
  }
}

async function queryOrders(durationMs) {
  await sleep(1);
  sumRange(durationMs);
}

async function listOrders(request, response) {
  await queryOrders(Number(request.headers.duration));
  response.end();
}

runScenario({
  async request() {
    const socketPath = '\0looplat-smoke';
    await once(http.createServer(listOrders).listen(socketPath), 'listening');
    const sendRequest = (duration) => once(http.get({ socketPath, path: '/orders/42', agent: false, headers: { duration } }), 'response');
    await sendRequest(1);
    await waitForGo();
    for (let count = 0; count < 2; count++) await sendRequest(STALL_MS);
  },
  stress: () => waitForGo().then(runMixedLoad),
  spin: createRepeatScenario(sumRange, 1),
  sleep: createRepeatScenario(runCommand, 1),
  async throttled() {
    await waitForGo();
    fs.writeFileSync('/sys/fs/cgroup/limited/cgroup.procs', String(process.pid));
    await repeatJob(sumRange, 1);
  },
  frozen: createRepeatScenario(freezeSelf, 1),
  async idlePool() {
    await fs.promises.stat(__filename);
    await waitForGo();
    for (let count = 0; count < 8; count++) await fs.promises.stat(__filename);
    await sleep(2000);
  },
  // An emulated stack sample has the maximum cost, at which the rate limiter allows a burst of five.
  // The first call compiles code, and would take longer than a task.
  async pool() {
    process.env.UV_THREADPOOL_SIZE = '1';
    await new Promise(hashPassword);
    await waitForGo();
    await Promise.all(Array.from({ length: 4 }, () => new Promise(hashPassword)));
  },
});
