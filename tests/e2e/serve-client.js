// Starts `looplat serve`, and provides what its tests and the soak inject faults with.
'use strict';
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { attach, createTempDirectory, findFreePort, registerCleanup, startProgram, waitUntil } = require('./harness');

// Returns the value of each series, by its name and labels.
const parseMetrics = (text) => new Map([...text.matchAll(/^(looplat.*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]));

async function startServe(args, options) {
  const port = await findFreePort();
  const server = await attach(['serve', '--listen', `:${port}`, ...args], { format: [], ...options });
  server.port = port;
  server.address = `127.0.0.1:${port}`;
  server.get = (page, client = 'test') => fetch(`http://${server.address}${page}`, { headers: { 'user-agent': client }, signal: AbortSignal.timeout(10_000) });
  server.scrape = async (client) => parseMetrics(await (await server.get('/metrics', client)).text());
  server.waitForMatch = (pattern) => waitUntil(async () => (await (await server.get('/metrics')).text()).match(pattern));
  return server;
}

// Mounts a tmpfs in a child's mount namespace. `directory` reaches it from this one.
async function createSmallDisk(size) {
  const mountPoint = createTempDirectory();
  const script = 'mount -t tmpfs -o "size=$1" none "$0" && echo \'{"ready":true}\' && exec cat';
  const holder = await startProgram('unshare', ['--mount', 'sh', '-c', script, mountPoint, size]);
  const root = `/proc/${holder.pid}/root${mountPoint}`;
  const filler = path.join(root, 'filler');
  return {
    directory: path.join(root, 'recordings'),
    fill() {
      try {
        for (;;) fs.appendFileSync(filler, Buffer.alloc(64 << 10));
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      }
    },
    empty: () => fs.rmSync(filler),
  };
}

// Opens connections that send `request`, which may be empty or incomplete, and never read.
function openStalledConnections(port, count, request) {
  return Promise.all(Array.from({ length: count }, async () => {
    const socket = net.connect(port, '127.0.0.1').pause();
    await once(socket, 'connect');
    socket.on('error', () => {}).write(request);
    registerCleanup(() => socket.destroy());
    return socket;
  }));
}

module.exports = { createSmallDisk, openStalledConnections, startServe };
