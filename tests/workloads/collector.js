// Scenarios that put load on looplat itself, or measure what its state costs the target.
'use strict';
const crypto = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const { runScenario, waitForGo, writeMessage, sleep } = require('./scenario_runner');

const checkFiles = (count) => Promise.all(Array.from({ length: count }, function checkFile() {
  return new Promise((resolve) => fs.stat(__filename, resolve));
}));

function renderPage(durationMs) {
  for (const end = performance.now() + durationMs; performance.now() < end;);
}

function hashPassword(done) {
  crypto.pbkdf2('secret', 'salt', 100_000, 64, 'sha512', done);
}

async function handleRequest(request, response) {
  if (request.url === '/render') renderPage(2000);
  else await Promise.all(Array.from({ length: 12 }, () => new Promise(hashPassword)));
  response.end();
}

async function startPool() {
  await checkFiles(1);
  await waitForGo();
}

// Each line of input gives the duration of one stall, in ms.
function stallOnRequest() {
  process.stdin.on('end', () => process.exit()).on('data', function onRequest(line) {
    renderPage(Number(line));
    writeMessage({ stalled: Number(line) });
  });
  setTimeout(() => writeMessage({ ready: true }), 20);
  return new Promise(() => {});
}

runScenario({
  stallOnRequest,
  async service() {
    const server = http.createServer(handleRequest).listen(0, '127.0.0.1');
    await once(server, 'listening');
    await waitForGo({ port: server.address().port });
  },
  async burst(count) {
    await startPool();
    await checkFiles(Number(count));
  },
  // Each line of input loads the pool for 3 s, and prints the task rate of each half second.
  async timedLoad() {
    await checkFiles(1);
    writeMessage({ ready: true });
    process.stdin.on('end', () => process.exit());
    for (;;) {
      const rates = [0, 0, 0, 0, 0, 0];
      await once(process.stdin, 'data');
      for (const index of rates.keys()) {
        for (const end = performance.now() + 500; performance.now() < end; rates[index] += 2 * 8) await checkFiles(8);
      }
      writeMessage({ rates });
    }
  },
  // Each line of input starts or stops a continuous load on the pool.
  async toggledLoad() {
    let isLoaded = true;
    await startPool();
    process.stdin.on('data', () => { isLoaded = !isLoaded; });
    for (;;) await (isLoaded ? checkFiles(8) : sleep(20));
  },
});
