'use strict';
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const {
  assertHas, assertNear, attach, createTempDirectory, getStalls, looplat, profileScenario, registerCleanup, startWorkload, test,
} = require('./harness');

async function connect(port) {
  const socket = net.connect(port, '127.0.0.1').on('error', () => {});
  registerCleanup(() => socket.destroy());
  await once(socket, 'connect');
  return socket;
}

const send = (socket) => new Promise((resolve) => { socket.write('request', resolve); });

test('connections that sent data or connected during a stall waited, and idle ones did not', async () => {
  const [marker, file] = ['marker', 'impact.looplat'].map((name) => path.join(createTempDirectory(), name));
  const server = await startWorkload('impact.js connections', { env: { MARKER: marker } });
  const connectMany = (count) => Promise.all(Array.from({ length: count }, () => connect(server.messages[0].port)));
  const sockets = await connectMany(50);
  await Promise.all(sockets.map((socket) => send(socket).then(() => once(socket, 'data'))));
  const profiler = await attach(['record', '-o', file, '-p', server.pid]);
  server.go();
  await server.message('stalled');
  await Promise.all([...sockets.slice(0, 40).map(send), connectMany(7)]);
  fs.writeFileSync(marker, '');
  await server.message('done');
  const report = await profiler.stop();

  assertHas(report.hotspots[0], { waiting_events: 47 });
  assertHas(getStalls(report)[0], { waiting_events: 47 });
  assert.match((await looplat(['report', file])).stdout, /; 47 connections\s+waited/);
}, { isBuildIndependent: true });

test('collections are stated with the size and the limit of the heap', async () => {
  const { report, done } = await profileScenario('impact.js heap 60', { flags: ['--expose-gc', '--max-old-space-size=160'] });

  assertHas(report.loops[0].heap, { limit_bytes: 160 * 2 ** 20 });
  assertNear(report.loops[0].heap.size_bytes, done.oldBytes, 0.1);
  assertHas(report.hotspots.find(({ cause }) => cause === 'gc'), { detail: /old generation holds \d+ of its 160 MB \(\d+%\)/ });
});
