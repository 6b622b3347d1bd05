// Programs whose status is easy to get wrong.
'use strict';
const { once } = require('node:events');
const net = require('node:net');
const { isMainThread, parentPort, Worker } = require('node:worker_threads');
const { runScenario, waitForGo, repeatJob, sleep } = require('./scenario_runner');

function computeChecksum() {
  for (const end = performance.now() + 120; performance.now() < end;);
}

function handleMessage() {
  for (const end = performance.now() + 1.5; performance.now() < end;);
}

if (isMainThread) {
  runScenario({
    async socketBurst() {
      const server = net.createServer((socket) => socket.on('data', handleMessage)).listen(0, '127.0.0.1');
      await once(server, 'listening');
      const sockets = Array.from({ length: 250 }, () => net.connect(server.address().port, '127.0.0.1'));
      await Promise.all(sockets.map((socket) => once(socket, 'connect')));
      await waitForGo();
      for (let burst = 0; burst < 2; burst++) {
        for (const socket of sockets) socket.write('x');
        await sleep(700);
      }
    },
    async standingWorker() {
      const worker = new Worker(__filename);
      await once(worker, 'online');
      await sleep(100);
      await waitForGo();
      await repeatJob(() => {
        worker.postMessage(0);
        return once(worker, 'message');
      }, 4);
    },
  });
} else {
  parentPort.on('message', () => parentPort.postMessage(computeChecksum()));
}
