// Servers on real frameworks, whose slow routes sit below middleware that only dispatches.
'use strict';
const { AsyncLocalStorage } = require('node:async_hooks');
const { once } = require('node:events');
const { runScenario, waitForGo, sleep } = require('./scenario_runner');

const rows = Array.from({ length: 150_000 }, (_, id) => ({ id, name: `row ${id}`, tags: [id % 7] }));
const context = new AsyncLocalStorage();

function spinFor(ms) {
  for (const end = performance.now() + ms; performance.now() < end;);
}

function rankRows() {
  return [1, 2, 3].map((rank) => {
    for (const end = performance.now() + 20; performance.now() < end;);
    return rank;
  });
}

function traceCalls(original) {
  return function tracedCall(...args) {
    return original.apply(this, args);
  };
}

runScenario({
  async express() {
    const express = require('express');
    const app = express();
    app.response.json = traceCalls(app.response.json);
    app.use(function startTrace(request, response, next) { context.run({}, next); });
    app.use(async function authorize(request, response, next) {
      await sleep(1);
      next();
    });
    app.get('/rank', function sendRanks(request, response) { response.json(rankRows()); });
    app.get('/export', function exportRows(request, response) { response.json(rows); });
    app.get('/spin', (request, response) => response.json(spinFor(40)));
    app.post('/ingest', express.json({ limit: '50mb' }), (request, response) => response.end());
    const server = app.listen(0, '127.0.0.1');
    await once(server, 'listening');
    await waitForGo({ url: `http://127.0.0.1:${server.address().port}` });
  },
  async fastify() {
    const app = require('fastify')();
    app.addHook('preSerialization', function addTiming(request, reply, payload, done) { done(null, payload); });
    app.get('/export', async () => rows);
    await waitForGo({ url: await app.listen({ port: 0, host: '127.0.0.1' }) });
  },
});
