'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const {
  NODE, assertHas, assertNear, attach, createTempDirectory, findHotspot, looplat, profileScenario, runJson, startWorkload, test,
} = require('./harness');

test('a process that is stopped during the capture', async () => {
  const target = await startWorkload('turns.js server');
  const profiler = await attach(['-p', target.pid]);
  const stopMs = performance.now();
  target.process.kill('SIGSTOP');
  await sleep(600);
  target.process.kill('SIGCONT');
  const expectedMs = performance.now() - stopMs;
  await sleep(100);
  const report = await profiler.stop();

  assertHas(report, { status: 'stopped', stall_count: 0 });
  assertNear(report.loops[0].stopped_ms, expectedMs, 0.1);
});

test('a process that was stopped before the capture', async () => {
  const target = await startWorkload('turns.js server');
  target.process.kill('SIGSTOP');
  await sleep(50);
  const { stdout } = await looplat(['-p', target.pid, '-d', '0.5']);

  assert.match(stdout, /^node \d+ \(turns\.js\): STOPPED {2}stopped or frozen for \d+ ms of \d+ ms\n[^]*kill -CONT/);
});

test('a new process that spins forever at its top level', async () => {
  const file = path.join(createTempDirectory(), 'main.js');
  fs.writeFileSync(file, 'function loadForever() { for (;;); }\nloadForever();');
  const report = JSON.parse((await looplat(['-d', '1.6', '--format', 'json', '--', NODE, file])).stdout);

  assert.equal(report.status, 'blocked');
  assertHas(report.hotspots[0], { function: 'loadForever', lower_bound: true });
});

test('a burst of sockets is load, and its handler has its true length', async () => {
  const { report } = await profileScenario('status.js socketBurst');
  const handler = findHotspot(report, 'handleMessage');

  assert.equal(report.status, 'saturated');
  assertHas(handler, { within_budget: true, estimated: true, verdict: 'slice' });
  assertNear(handler.run_ms.p50, 1.5, 0.25);
});

test('a long-lived Worker that runs the offloaded job delays nobody', async () => {
  const { report, stderr } = await profileScenario('status.js standingWorker');

  assertHas(report, { status: 'healthy' });
  assertHas(findHotspot(report, 'computeChecksum'), { verdict: 'leave', runs: 4, excess_ms: 0 });
  assert.doesNotMatch(stderr, /computeChecksum/);
});

test('--app is kept in a recording, and report can replace it', async () => {
  const file = path.join(createTempDirectory(), 'app.looplat');
  const target = await startWorkload('turns.js spin 40');
  const profiler = await attach(['record', '-o', file, '-p', target.pid, '--app', 'scenario_runner.js']);
  target.go();
  await target.message('done');
  await profiler.stop();

  assertHas((await runJson('report', file)).hotspots[0], { function: 'onTimer' });
  assertHas((await runJson('report', file, '--app', 'turns.js')).hotspots[0], { function: 'spinFor' });
});
