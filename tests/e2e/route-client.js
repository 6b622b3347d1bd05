// Loads the servers of workloads/routes.js and routes.py, and checks the routes in their reports.
'use strict';
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const http2 = require('node:http2');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { assertHas, attach, createTempDirectory, findHotspot, registerCleanup, sum } = require('./harness');

const ROUTE_COUNT = 20;
const CLIENT_COUNT = 24;
// Raise this to measure the share of runs with a route more precisely.
const RUN_COUNT = Number(process.env.RUN_COUNT ?? 100);

const getName = (index) => `items${String.fromCharCode(97 + index)}`;

function createClient(protocol, port) {
  if (protocol === http2) {
    const session = http2.connect(`http://127.0.0.1:${port}`).on('error', () => {});
    registerCleanup(() => session.destroy());
    return (url, headers) => once(session.request({ ':path': url, ...headers }).resume(), 'end');
  }
  const agent = new protocol.Agent({ keepAlive: true, rejectUnauthorized: false });
  registerCleanup(() => agent.destroy());
  return async (url, headers) => {
    const [response] = await once(protocol.get({ host: '127.0.0.1', port, path: url, headers, agent }), 'response');
    assert.equal(response.statusCode, 200);
    await once(response.resume(), 'end');
  };
}

function sendRequests(send, count, ms) {
  let sentCount = 0;
  return Promise.all(Array.from({ length: CLIENT_COUNT }, async () => {
    while (sentCount < count) await send(`/api/${getName(sentCount % ROUTE_COUNT)}/${4711 + sentCount++}?token=SECRET`, { 'x-ms': ms });
  }));
}

// Warms the server up until its code is optimized, and records it while each request stalls.
async function recordRoutes(server, protocol = http, warmUpCount = 3000) {
  const send = createClient(protocol, (await server.message('ready')).port);
  const file = path.join(createTempDirectory(), 'routes.looplat');
  await sendRequests(send, warmUpCount, 0);
  const profiler = await attach(['record', '-o', file, '-p', server.pid]);
  await sendRequests(send, RUN_COUNT, 16);
  await sleep(250);
  return { file, report: await profiler.stop() };
}

function assertRoutes(t, { file, report }, getExpected = (index) => ({ route: `/api/${getName(index)}/:id` })) {
  const hotspots = report.hotspots.filter((hotspot) => /^work\d+$/.test(hotspot.function) && !hotspot.within_budget);
  const runCount = sum(hotspots.map((hotspot) => hotspot.runs));
  const labelledCount = sum(hotspots.flatMap((hotspot) => hotspot.requests).map((request) => request.runs));

  t.diagnostic(`${labelledCount} of ${runCount} runs have a route`);
  for (const hotspot of hotspots) {
    for (const request of hotspot.requests) assertHas(request, { method: 'GET', ...getExpected(Number(hotspot.function.slice('work'.length))) });
  }
  assert.ok(runCount >= 0.8 * RUN_COUNT, `only ${runCount} runs were attributed`);
  assert.ok(runCount - labelledCount <= Math.ceil(0.01 * runCount), `${labelledCount} of ${runCount} runs have a route`);
  assertHas(findHotspot(report, 'runBackgroundJob'), { requests: [] });
  assert.doesNotMatch(fs.readFileSync(file, 'latin1'), /SECRET|\/47\d\d/);
}

module.exports = { assertRoutes, getName, recordRoutes };
