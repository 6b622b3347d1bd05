// Stalls whose effects the report states in figures.
'use strict';
const fs = require('node:fs');
const net = require('node:net');
const { once } = require('node:events');
const v8 = require('node:v8');
const { repeatJob, runScenario, waitForGo, writeMessage } = require('./scenario_runner');

// Lasts until the test has sent its traffic.
function waitForMarker() {
  writeMessage({ stalled: true });
  while (!fs.existsSync(process.env.MARKER));
}

runScenario({
  async connections() {
    const server = net.createServer((socket) => socket.on('error', () => {}).once('data', () => socket.resume().write('ok')));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    await waitForGo({ port: server.address().port });
    // Its completion makes the loop's eventfd ready, which is no connection.
    await repeatJob(function stall() {
      fs.stat(__filename, () => {});
      for (const end = performance.now() + 50; performance.now() < end;);
      waitForMarker();
    }, 1);
  },
  async heap(megabytes) {
    const retained = [];
    const getOldBytes = () => v8.getHeapSpaceStatistics().filter((space) => !/^(new|read_only)/.test(space.space_name))
      .reduce((total, space) => total + space.space_used_size, 0);
    while (getOldBytes() < megabytes * 2 ** 20) retained.push(Array.from({ length: 10_000 }, (_, index) => ({ index })));
    await waitForGo();
    await repeatJob(function collect() { globalThis.gc(); }, 3);
    return { oldBytes: getOldBytes(), retainedCount: retained.length };
  },
});
