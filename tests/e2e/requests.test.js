'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const http = require('node:http');
const http2 = require('node:http2');
const https = require('node:https');
const path = require('node:path');
const {
  NODE, NODE_MAJOR, assertExit, assertFunctionsToFix, assertHas, attach, createTempDirectory, findHotspot, findLineNumber, getWorkloadPath,
  looplat, profileScenario, runJson, startProgram, startWorkload, test, waitUntil,
} = require('./harness');
const { assertRoutes, getName, recordRoutes } = require('./route-client');

const FRAMEWORKS = ['http', 'callbacks', 'express4', 'express4 dictionary', 'express4 worker', 'express5', 'fastify', 'koa'];
for (const framework of [...FRAMEWORKS, ...(NODE_MAJOR >= 20 ? ['hono', 'nest'] : [])]) {
  test(`${framework}: each stall has its route, and a background job has none`, async (t) => {
    assertRoutes(t, await recordRoutes(await startWorkload(`routes.js ${framework}`)));
  });
}

for (const framework of ['http2', 'http2Streams']) {
  test(`${framework}: each stall has its path`, async (t) => {
    assertRoutes(t, await recordRoutes(await startWorkload(`routes.js ${framework}`), http2));
  });
}

test('routes under TLS', async (t) => {
  const env = { TLS_KEY: path.join(createTempDirectory(), 'key.pem'), TLS_CERT: path.join(createTempDirectory(), 'cert.pem') };
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=localhost', '-keyout', env.TLS_KEY, '-out', env.TLS_CERT], { stdio: 'ignore' });

  assertRoutes(t, await recordRoutes(await startWorkload('routes.js https', { env }), https));
}, { isBuildIndependent: true });

test('routes in a minified bundle that is an ES module', async (t) => {
  const outfile = path.join(createTempDirectory(), 'server.mjs');
  require('esbuild').buildSync({
    entryPoints: [getWorkloadPath('routes.js')], outfile, bundle: true, minify: true, platform: 'node', format: 'esm', external: ['@nestjs/*'],
    banner: { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' }, logLevel: 'error',
  });

  assertRoutes(t, await recordRoutes(await startProgram(NODE, [outfile, 'express5'])));
}, { isBuildIndependent: true });

test('a GraphQL operation is named', async (t) => {
  const recording = await recordRoutes(await startWorkload('routes.js graphql'), http, 500);

  assertRoutes(t, recording, (index) => ({ route: `/api/${getName(index)}/:id`, operation: `LoadTheItemNumber${index}` }));
});

test('report --route selects requests, and the text and exports name them', async () => {
  const { file } = await recordRoutes(await startWorkload('routes.js express4'), http, 100);
  const findFunctions = async (pattern) => (await runJson('report', file, '--route', pattern)).hotspots.map((hotspot) => hotspot.function).sort();

  assert.deepEqual(await findFunctions('/api/itemsb/:id'), ['work1']);
  assert.deepEqual(await findFunctions(' get  /api/itemsb/*, */itemsc/*'), ['work1', 'work2']);
  assertExit(await looplat(['report', file, '--route', 'POST /api/*']), 1, /--route: no run .* matches POST \/api\/\*/);
  assert.match((await looplat(['report', file, '--route', '*itemsb*'])).stdout, /while serving GET \/api\/itemsb\/:id/);
  assert.match((await looplat(['report', file, '--route', '*itemsb*', '--format', 'folded'])).stdout, /;async loadRecord;queryLater;work1/);
}, { isBuildIndependent: true });

for (const [tier, warmUpCount] of [['cold', 0], ['optimized', 1000]]) {
  test(`async callers equal V8's own, in ${tier} code`, async () => {
    
    const { report, target } = await profileScenario(`async_callers.js patterns ${warmUpCount}`, { args: ['--ignore', 'spin'] });
    const patterns = target.messages.filter((message) => message.culprit);
    const getCallers = ({ async_stack: frames }) => frames.filter(({ file }) => file === getWorkloadPath('async_callers.js'))
      .map((frame) => [frame.function.split('.').pop(), frame.line]);

    assert.equal(patterns.length, (await target.message('ready')).patternCount);
    assert.deepEqual(
      patterns.map(({ culprit }) => ({ culprit, callers: getCallers(findHotspot(report, culprit) ?? assert.fail(`no hotspot for ${culprit}`)) })),
      patterns);
  });
}

test('a stall in a package names the function that awaits it, but no middleware', async () => {
  const { report } = await profileScenario('async_callers.js library');

  assertFunctionsToFix(report, ['listOrders', 'parseBody'], { overBudgetOnly: true });
  assertHas(findHotspot(report, 'listOrders'), { line: findLineNumber('async_callers.js', 'await findRows'), remedy: 'reduce-input' });
});

test('a loop that was blocked before the attach has its request', async () => {
  const server = await startWorkload('routes.js blocking');
  http.get({ host: '127.0.0.1', port: server.messages[0].port, path: '/orders/7' }).on('error', () => {});
  await server.message('blocked');
  await waitUntil(() => / S /.test(fs.readFileSync(`/proc/${server.pid}/stat`, 'utf8')));
  const profiler = await attach(['-p', server.pid]);
  await profiler.waitUntil(() => profiler.stderr.includes('is stalled'));
  const { hotspots: [hotspot] } = await profiler.stop();

  assertHas(hotspot, { function: 'waitForever', requests: [{ method: 'GET', route: '/orders/:id', runs: 1 }] });
  assertHas(hotspot.async_stack[0], { function: 'blockingHandler' });
});
