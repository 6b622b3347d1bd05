'use strict';
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const { assertHas, assertNear, attach, findHotspot, startWorkload, sum, test } = require('./harness');

const BODY = JSON.stringify(Array.from({ length: 150_000 }, (_, id) => ({ id, name: `row ${id}` })));

async function profileRoutes(framework, routes, args = []) {
  const server = await startWorkload(`frameworks.js ${framework}`);
  const profiler = await attach(['-p', server.pid, ...args]);
  for (let round = 0; round < 4; round++) {
    for (const route of routes) {
      const options = route === '/ingest' && { method: 'POST', body: BODY, headers: { 'content-type': 'application/json' } };
      await (await fetch(server.messages[0].url + route, { ...options })).arrayBuffer();
      await sleep(20);
    }
  }
  return profiler.stop();
}

const listCulprits = (report) => report.hotspots.filter((hotspot) => hotspot.verdict !== 'leave' && hotspot.runs > 2 && !hotspot.within_budget);

test('Express: each slow route is its own hotspot, and no middleware or wrapper is blamed', async () => {
  const report = await profileRoutes('express', ['/rank', '/export', '/spin', '/ingest']);
  const exported = findHotspot(report, 'exportRows');

  assert.deepEqual(listCulprits(report).map((hotspot) => hotspot.package ?? hotspot.function).sort(), ['body-parser', 'exportRows', 'rankRows', 'spinFor']);
  assertHas(findHotspot(report, 'rankRows'), { runs: 4, cause: 'cpu', package: null });
  assertHas(exported, { runs: 4, cause: 'json' });
  assert.ok(exported.callees.some((callee) => callee.function === 'JSON.stringify' && callee.share > 0.5), JSON.stringify(exported.callees));
  assert.deepEqual(exported.hot_path.map((frame) => frame.function).filter((name) => /^(authorize|exportRows|JSON\.stringify)$/.test(name)), ['authorize', 'exportRows', 'JSON.stringify']);
  assertNear(sum(Object.values(exported.causes_ms)), exported.total_ms, 0.001);
});

test('--ignore moves the blame to the caller', async () => {
  const report = await profileRoutes('express', ['/rank'], ['--ignore', 'rank*']);

  assert.deepEqual(listCulprits(report).map((hotspot) => hotspot.function), ['sendRanks']);
});

test('Fastify: serialization after a hook is blamed on the package', async () => {
  assertHas(listCulprits(await profileRoutes('fastify', ['/export']))[0], { package: 'fastify', cause: 'json', runs: 4 });
});
