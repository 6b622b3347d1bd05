// The JDK under test, and the Netty server in tests/workloads/netty.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const http = require('node:http');
const os = require('node:os');
const path = require('node:path');
const { attach, createTempDirectory, getWorkloadPath, registerCleanup, startProgram } = require('./harness');

const JAVA = fs.realpathSync(process.env.TARGET_JAVA ?? '/usr/lib/jvm/java-17-openjdk-amd64/bin/java');
// Debian's Netty has no native transport. The one that `scripts/runtimes netty-4.2` fetches does.
const NETTY_DIRECTORY = process.env.TARGET_NETTY;
const DEBIAN_MODULES = ['common', 'buffer', 'resolver', 'transport', 'transport-native-epoll', 'transport-native-unix-common', 'codec', 'codec-http'];
const JARS = NETTY_DIRECTORY ? `${NETTY_DIRECTORY}/*`
  : [...DEBIAN_MODULES.map((name) => `netty-${name}`), 'jctools-core'].map((name) => `/usr/share/java/${name}.jar`).join(':');

const getJdkTool = (name) => path.join(path.dirname(JAVA), name);

let classDirectory;

// Returns the arguments that run the server. The first call compiles it.
function getServerArguments() {
  if (!classDirectory) {
    const sources = fs.readdirSync(getWorkloadPath('netty')).map((name) => getWorkloadPath(`netty/${name}`));
    classDirectory = fs.mkdtempSync(path.join(os.tmpdir(), 'looplat-classes-'));
    process.on('exit', () => fs.rmSync(classDirectory, { recursive: true }));
    execFileSync(getJdkTool('javac'), ['-J-XX:TieredStopAtLevel=1', '-cp', JARS, '-d', classDirectory, ...sources]);
  }
  return ['-cp', `${classDirectory}:${JARS}`, 'Server', NETTY_DIRECTORY ? 'epoll' : 'nio'];
}

// Returns a function that requests a route, and resolves to the handler's duration in milliseconds.
// Calls that do not overlap share one connection.
function createClient(port) {
  const agent = new http.Agent({ keepAlive: true });
  registerCleanup(() => agent.destroy());
  return (route) => new Promise((resolve, reject) => {
    http.get({ host: '127.0.0.1', port, path: `/${route}`, agent }, (response) => {
      response.resume().on('end', () => resolve(response.headers['elapsed-ns'] / 1e6));
    }).on('error', reject);
  });
}

// The first request has loaded Netty's classes by the time that this returns.
async function startNettyServer(flags = []) {
  const fifo = path.join(createTempDirectory(), 'fifo');
  execFileSync('mkfifo', [fifo]);
  const server = await startProgram(JAVA, [...flags, ...getServerArguments()], { env: { FIFO: fifo } });
  server.url = `http://127.0.0.1:${server.messages[0].port}`;
  server.request = createClient(server.messages[0].port);
  await server.request('spin/0');
  return server;
}

// Requests each route `count` times, one at a time. Returns the durations of each route.
async function requestRoutes(server, routes, count) {
  const durationsMs = {};
  for (const route of routes) {
    durationsMs[route] = [];
    for (let i = 0; i < count; i++) durationsMs[route].push(await server.request(route));
  }
  return durationsMs;
}

// Profiles the server while `sendLoad` runs. A last request ends the turns that are still open.
async function profileServer(server, sendLoad, args = []) {
  const profiler = await attach(['-p', server.pid, ...args]);
  const result = await sendLoad();
  await server.request('spin/0');
  assert.doesNotMatch(server.stderr, /Exception/);
  return { report: await profiler.stop(), result };
}

module.exports = { JAVA, NETTY_DIRECTORY, createClient, getJdkTool, getServerArguments, profileServer, requestRoutes, startNettyServer };
