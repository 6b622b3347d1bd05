// The Node.js targets of the benchmarks. The lines `start` and `stop` on standard input control V8's
// profiler.
'use strict';
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const inspector = require('node:inspector');
const readline = require('node:readline');
const { promisify } = require('node:util');
const { Worker } = require('node:worker_threads');
const zlib = require('node:zlib');

const PAGE = JSON.stringify(Array.from({ length: 200 }, (_, id) => ({ id, name: `item ${id}` })));
const USERS = Array.from({ length: 400 }, (_, id) => ({ id, name: `user ${id * 613 % 997}`, score: id / 3 }));
const writeMessage = (message) => console.log(JSON.stringify(message));

async function serve(handler) {
  const server = http.createServer({ keepAliveTimeout: 0 }, handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { port: server.address().port };
}

function repeatForever(job) {
  let turn = 0;
  setImmediate(function again() {
    job(turn++);
    setImmediate(again);
  });
}

function stall(steps) {
  let hash = 1;
  for (let i = 0; i < steps; i++) hash = (Math.imul(hash, 31) + i) % 1_000_003;
  return hash;
}

const TARGETS = {
  async api() {
    const app = require('fastify')();
    await app.get('/', (request, reply) => reply.send(USERS.toSorted((a, b) => (a.name > b.name ? 1 : -1)).slice(0, 20))).ready();
    return serve(app.routing);
  },
  'fs-zlib': () => serve(async (request, response) => {
    await fs.promises.readFile(__filename);
    response.end(await promisify(zlib.gzip)(PAGE));
  }),
  http: () => serve((request, response) => response.end('ok')),
  pool: () => serve(async (request, response) => response.end(String((await fs.promises.stat(__filename)).size))),
  stalling: () => serve((request, response) => response.end(String(stall(3_000_000)))),
  stalled: () => repeatForever(() => stall(5_000_000)),
  idle() {},
  ticking: () => setInterval(() => stall(3_000_000), 2000),
  // Each stall is in the next of `count` functions.
  functions(count) {
    const source = Array.from({ length: count }, (_, i) => `function job${i}(run) { return run() + ${i}; }`).join(',\n');
    const jobs = require('node:vm').runInThisContext(`[${source}]`, { filename: '/srv/jobs.js' });
    const nest = (index, depth) => jobs[index % count](() => (depth ? nest(index + 1, depth - 1) : stall(3_000_000)));
    repeatForever((turn) => nest(turn * 50, 49));
  },
  threads: (count) => Promise.all(Array.from({ length: count }, () => once(new Worker(
    'setInterval(function work() { for (const end = Date.now() + 0; Date.now() <= end;); }, 5000)',
    { eval: true },
  ), 'online'))),
};

async function main(name, size) {
  const session = new inspector.Session();
  const post = promisify(session.post.bind(session));
  const { port } = (await TARGETS[name](Number(size))) ?? {};

  writeMessage({ ready: true, port });
  for await (const command of readline.createInterface({ input: process.stdin })) {
    if (command === 'start') {
      session.connect();
      await post('Profiler.enable');
      await post('Profiler.start');
    } else if (command === 'stop') {
      await post('Profiler.stop');
      session.disconnect();
    }
    writeMessage({ done: true });
  }
  process.exit();
}

main(...process.argv.slice(2));
