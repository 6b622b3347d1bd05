// Scenarios that use or starve libuv's thread pool. `ms` is a delayed task's wait plus its run.
'use strict';
const assert = require('node:assert/strict');
const crypto = require('node:crypto');
const dns = require('node:dns');
const fs = require('node:fs');
const { promisify } = require('node:util');
const zlib = require('node:zlib');
const { runScenario, waitForGo, makeFifo, repeatJob, writeMessage, sleep } = require('./scenario_runner');

const callAsync = (start) => new Promise((resolve) => start(resolve));
const callConcurrently = (count, start) => Promise.all(Array.from({ length: count }, () => callAsync(start)));

function hashPassword(done) {
  crypto.pbkdf2('secret', 'salt', 60_000, 64, 'sha512', done);
}

function deriveKey(done) {
  crypto.pbkdf2('key', 'salt', 60_000, 64, 'sha512', done);
}

function readTemplate(done) {
  fs.readFile(__filename, done);
}

function checkFile(done) {
  fs.stat(__filename, done);
}

function makeKeystream(done) {
  crypto.randomBytes(400 << 20, done);
}

function makeToken(done) {
  crypto.randomBytes(16, done);
}

function readIdleFifo(fifo) {
  fs.readFile(fifo, () => {});
}

async function startPool() {
  await callAsync(checkFile);
  await waitForGo();
}

const createStarvationScenario = (delayedTask) => async () => {
  await startPool();
  for (let round = 0; round < 3; round++) {
    const hashes = callConcurrently(8, hashPassword);
    await repeatJob(() => callAsync(delayedTask), 1, 1);
    await hashes;
  }
};

// A high task rate suspends the pool's uprobes before the long tasks start.
const createHighRateScenario = (...longTasks) => async () => {
  await startPool();
  for (let i = 0; i < 200; i++) await callConcurrently(16, checkFile);
  await sleep(100);
  for (const longTask of longTasks) await callConcurrently(8, longTask);
};

function openJournal(fifo, done) {
  fs.open(fifo, 'r+', (error, fd) => done(fd));
}

// A stream queues its reads with no function of the program on the stack.
const createReadScenario = (replaceDescriptor) => async () => {
  const fifo = makeFifo('journal');
  await startPool();
  const fd = await replaceDescriptor(await callAsync((done) => openJournal(fifo, done)), fifo);
  fs.createReadStream(null, { fd, end: 0 }).resume();
  await sleep(100);
  fs.writeSync(fd, 'x');
};

function reopenSync(fd, fifo) {
  fs.closeSync(fd);
  assert.equal(fs.openSync(fifo, 'r+'), fd);
  return fd;
}

async function reopenWhileSuspended(fd, fifo) {
  for (let i = 0; i < 100; i++) await callConcurrently(16, checkFile);
  await sleep(300);
  reopenSync(fd, fifo);
  await sleep(4000);
  return fd;
}

runScenario({
  readOpened: createReadScenario((fd) => fd),
  readAfterCloseSync: createReadScenario(reopenSync),
  readAfterSuspension: createReadScenario(reopenWhileSuspended),
  oneSubmitterAtHighRate: createHighRateScenario(hashPassword, hashPassword),
  twoSubmittersAtHighRate: createHighRateScenario(hashPassword, deriveKey),
  starveRead: createStarvationScenario(readTemplate),
  starveStat: createStarvationScenario(checkFile),
  async hugeAmongSmall() {
    await startPool();
    const huge = callAsync(makeKeystream);
    for (let i = 0; i < 20; i++) await callAsync(makeToken);
    await huge;
  },
  async stuckAlready() {
    const fifo = makeFifo('silent');
    for (let i = 0; i < 4; i++) readIdleFifo(fifo);
    await waitForGo();
    await sleep(1500);
  },
  async stuckLater() {
    const fifo = makeFifo('silent');
    fs.openSync(fifo, 'r+');
    await startPool();
    for (let i = 0; i < 4; i++) readIdleFifo(fifo);
    await sleep(50);
    checkFile(() => {});
    await sleep(600);
  },
  async healthy() {
    await waitForGo();
    for (let i = 0; i < 20; i++) {
      await callConcurrently(5, checkFile);
      await sleep(5);
    }
    await callAsync(hashPassword);
  },
  async kinds() {
    await startPool();
    await promisify(crypto.scrypt)('secret', 'salt', 32);
    await promisify(crypto.generateKeyPair)('ed25519', {});
    await promisify(zlib.gzip)('text');
    await dns.promises.lookup('localhost');
    await fs.promises.readdir(__dirname);
  },
  async lookups() {
    await startPool();
    await callConcurrently(8, function findHost(done) {
      dns.lookup('localhost', done);
    });
  },
  async highRate() {
    let tasks = 0;
    await startPool();
    for (const end = performance.now() + 3000; performance.now() < end; tasks += 8) await callConcurrently(8, checkFile);
    return { tasks };
  },
  async phases() {
    await waitForGo();
    for (let i = 0; i < 50; i++) {
      await callAsync(setImmediate);
      await sleep(1);
    }
    writeMessage({ callbacks: 50 });
  },
});
