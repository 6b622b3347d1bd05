// Programs of several threads or processes.
'use strict';
const { execFileSync } = require('node:child_process');
const cluster = require('node:cluster');
const { once } = require('node:events');
const { isMainThread, parentPort, Worker, workerData } = require('node:worker_threads');
const { runScenario, waitForGo, repeatJob, createRepeatScenario, sleep } = require('./scenario_runner');

function renderPage() {
  for (const end = performance.now() + 40; performance.now() < end;);
}

function buildIndex() {
  for (const end = performance.now() + 200; performance.now() < end;);
}

async function startWorker(role) {
  const worker = new Worker(__filename, { workerData: role });
  await once(worker, 'message');
  return worker;
}

async function requestRender(peer) {
  (peer.postMessage ?? peer.send).call(peer, 'render');
  await once(peer, 'message');
}

async function fork() {
  const child = cluster.fork();
  await once(child, 'message');
  return child;
}

function serve(port, reply) {
  port.on('message', () => repeatJob(renderPage, 3, 5).then(() => reply('rendered')));
  reply('started');
}

if (workerData === 'throwaway') {
  parentPort.postMessage('started');
} else if (!isMainThread) {
  serve(parentPort, (message) => parentPort.postMessage(message));
  // A Worker without a timer or socket of its own only takes jobs.
  setInterval(function sendHeartbeat() {}, 5);
} else if (cluster.isWorker) {
  serve(process, (message) => process.send(message));
} else {
  runScenario({
    single: createRepeatScenario(renderPage, 3),
    async workers() {
      const existing = await startWorker();
      await waitForGo();
      await requestRender(existing);
      await requestRender(await startWorker());
      await repeatJob(buildIndex, 1);
    },
    async throwaway() {
      await waitForGo();
      for (let request = 0; request < 4; request++) await once(new Worker(__filename, { workerData: 'throwaway' }), 'exit');
      await repeatJob(buildIndex, 1);
    },
    async parked() {
      const park = 'require("worker_threads").parentPort.postMessage(0); setTimeout(Atomics.wait, 5, new Int32Array(new SharedArrayBuffer(4)), 0, 0)';
      await once(new Worker(park, { eval: true }), 'message');
      await waitForGo();
      await sleep(500);
    },
    async shortChildren() {
      await waitForGo();
      for (let count = 0; count < 50; count++) execFileSync('true');
    },
    async cluster() {
      const existing = [await fork(), await fork()];
      await waitForGo();
      for (const child of [...existing, await fork()]) await requestRender(child);
    },
  });
}
