// One computation done three ways, and loops that are busy or idle but healthy.
'use strict';
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const https = require('node:https');
const { isMainThread, parentPort, Worker } = require('node:worker_threads');
const { runScenario, waitForGo, repeatJob, createRepeatScenario, writeMessage, getTempPath, sleep } = require('./scenario_runner');

const STEPS = 40_000_000;
const SLICES = 40;

function hashRange(hash, from, to) {
  for (let i = from; i < to; i++) hash = (Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + (i % 7919)) % 1000000007;
  return hash;
}

async function warmUp() {
  for (let i = 0; i < 200; i++) hashRange(1, 0, 50_000);
  await waitForGo();
  await sleep(20);
}

function spinFor(ms) {
  for (const end = performance.now() + ms; performance.now() < end;);
}

function answerRequest(request, response) {
  for (const end = performance.now() + 0.2; performance.now() < end;);
  response.end('ok');
}

// No two samples of this have the same stack.
function recurseRandomly(depth) {
  if (!depth) return hashRange(1, 0, 20_000);
  if (Math.random() < 0.5) return recurseRandomly(depth - 1);
  return recurseRandomly(depth - 1);
}

async function serve(scheme, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  await waitForGo({ url: `${scheme}://127.0.0.1:${server.address().port}/` });
}

if (!isMainThread) {
  parentPort.postMessage(hashRange(1, 0, STEPS));
} else {
  runScenario({
    async unsliced() {
      let result;
      await warmUp();
      await repeatJob(() => (result = hashRange(1, 0, STEPS)), 1);
      return { result };
    },
    async sliced() {
      const durationsMs = [];
      let result = 1;
      await warmUp();
      for (let from = 0; from < STEPS; from += STEPS / SLICES) {
        await new Promise(setImmediate);
        const start = performance.now();
        result = hashRange(result, from, from + STEPS / SLICES);
        durationsMs.push(performance.now() - start);
      }
      await sleep(20);
      for (const ms of durationsMs) writeMessage({ ms });
      return { result };
    },
    async inWorker() {
      await warmUp();
      const [result] = await once(new Worker(__filename), 'message');
      return { result };
    },
    spin: (ms, count = 5) => createRepeatScenario(() => spinFor(Number(ms)), Number(count))(),
    uniqueStacks: createRepeatScenario(() => {
      for (let iteration = 0; iteration < 200; iteration++) recurseRandomly(240);
    }, Infinity),
    idle: () => waitForGo().then(() => sleep(1200)),
    server: () => serve('http', http.createServer(answerRequest)),
    timers: () => serve('http', http.createServer((request, response) => setTimeout(answerRequest, 20, request, response))),
    importUnderLoad() {
      setInterval(async function importRows() {
        for (let row = 0; row < 150; row++) {
          await null;
          for (const end = performance.now() + 1; performance.now() < end;);
        }
      }, 400);
      return serve('http', http.createServer(answerRequest));
    },
    tls() {
      const [key, cert] = [getTempPath('key'), getTempPath('cert')];
      execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=localhost', '-keyout', key, '-out', cert], { stdio: 'ignore' });
      return serve('https', https.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, answerRequest));
    },
  });
}
