// The collector's CPU time beside real applications that stall, from the start of a capture.
'use strict';
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { NODE, ROOT, attach, findFreePort, getWorkloadPath, startProgram, startServer } = require('../e2e/harness');
const { ROUNDS, formatQuartiles, readMemoryMb } = require('./harness');

const CAPTURE_MS = 10_000;
const DIRECTORY = path.join(ROOT, 'build/bench-apps');
const ENVIRONMENT = { NODE_ENV: 'production', NEXT_TELEMETRY_DISABLED: '1' };
const NEXT = 'node_modules/next/dist/bin/next';

function installApplications() {
  if (fs.existsSync(path.join(DIRECTORY, 'next/.next/BUILD_ID'))) return;
  const options = { cwd: DIRECTORY, env: { ...process.env, ...ENVIRONMENT } };
  fs.cpSync(path.join(__dirname, 'apps'), DIRECTORY, { recursive: true });
  execFileSync('npm', ['install', '--silent', '--no-audit'], options);
  execFileSync(NODE, [NEXT, 'build', 'next'], options);
}

async function startApplication(getArguments) {
  const port = await findFreePort();
  installApplications();
  const server = await startServer(port, NODE, getArguments(port), { cwd: DIRECTORY, env: { ...ENVIRONMENT, PORT: port } });
  return { pid: server.pid, port };
}

const postQuery = (query) => ({ method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify({ query }) });

// Each request is [requests a second, path, options of fetch()].
const APPLICATIONS = {
  next: {
    start: () => startApplication((port) => [NEXT, 'start', 'next', '-H', '127.0.0.1', '-p', port]),
    requests: [[20, '/api/health'], [0.7, '/catalog'], [0.7, '/api/report']],
  },
  apollo: {
    start: () => startApplication(() => ['apollo.js']),
    requests: [[30, '/', postQuery('{ me { name } }')], [1.5, '/', postQuery('{ posts { score } }')]],
  },
  nest: {
    start: async () => (await startProgram(NODE, [getWorkloadPath('routes.js'), 'nest']).then((server) => ({ pid: server.pid, ...server.messages[0] }))),
    requests: [[30, '/api/itemsa/1', { headers: { 'x-ms': 0 } }], [3, '/api/itemsb/1', { headers: { 'x-ms': 80 } }]],
  },
};

async function sendRequests(port, [rate, route, options], signal) {
  while (!signal.aborted) {
    const [response] = await Promise.all([fetch(`http://127.0.0.1:${port}${route}`, options), sleep(1000 / rate)]);
    if (!response.ok) throw new Error(`${route}: status ${response.status}`);
    await response.arrayBuffer();
  }
}

async function measureApplication(name, { start, requests }) {
  const { pid, port } = await start();
  const controller = new AbortController();
  const clients = requests.map((request) => sendRequests(port, request, controller.signal));
  const shares = [];
  let summary;

  await sleep(4000);
  while (shares.length < ROUNDS) {
    const profiler = await attach(['-p', pid]);
    await sleep(CAPTURE_MS);
    const memoryMb = readMemoryMb(profiler.pid);
    const report = await profiler.stop();
    shares.push(100 * report.capture.cpu_ms / report.duration_ms);
    summary = `${report.stall_count} stalls, ${report.capture.samples} samples, ${memoryMb} MB`;
  }
  controller.abort();
  await Promise.all(clients);
  console.log(`\n${name}: the collector takes ${formatQuartiles(shares, '%', 2)} of a core; ${summary}`);
}

module.exports = Object.fromEntries(Object.entries(APPLICATIONS).map(([name, application]) => [name, () => measureApplication(name, application)]));
