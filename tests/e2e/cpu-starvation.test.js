'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const { setTimeout: sleep } = require('node:timers/promises');
const { createCgroup } = require('./cgroups');
const { Child, assertHas, assertNothingToFix, assertTimeBreakdown, attach, profileTarget, startWorkload, test, waitUntil } = require('./harness');

async function startLoadedServer() {
  const server = await startWorkload('turns.js server');
  new Child('taskset', ['-c', os.availableParallelism() - 1, 'wrk', '-t1', '-c4', '-d60', server.messages[0].url]);
  await sleep(1000);
  return server;
}

async function profileFor(server, ms) {
  const profiler = await attach(['-p', server.pid]);
  await sleep(ms);
  return profiler.stop();
}

test('a healthy server under a 20% CPU quota', async () => {
  const cgroup = createCgroup();
  const server = await startLoadedServer();
  cgroup.add(server.pid);
  cgroup.setQuota(20_000);
  const report = await profileFor(server, 1500);

  assert.equal(report.status, 'cpu-starved');
  assertHas(report.hotspots[0], { cause: 'throttled', file: null, detail: /20% of a CPU: 20 ms in every 100 ms/, advice: /^Raise/ });
  assert.ok(report.loops[0].throttled_ms > 0.6 * report.duration_ms);
  assertNothingToFix(report);
  assertTimeBreakdown(report);
});

test('a healthy server that shares one core with a busy process', async () => {
  const server = await startLoadedServer();
  execFileSync('taskset', ['-apc', '0', String(server.pid)]);
  const { pid } = new Child('taskset', ['-c', '0', 'sh', '-c', 'while :; do :; done']);
  const report = await profileFor(server, 1500);

  assert.equal(report.status, 'cpu-starved');
  assertHas(report.hotspots[0], { cause: 'cpu-wait', file: null, detail: /^the CPU went to sh / });
  assertHas(report.loops[0].cpu_holders[0], { name: 'sh', pid });
  assert.ok(report.loops[0].cpu_wait_ms > 0.3 * report.duration_ms);
  assertNothingToFix(report);
}, { causesCpuWait: true });

test('throttling that predates the attach is not counted', async () => {
  const cgroup = createCgroup();
  const target = await startWorkload('turns.js spin 50 3');
  const readThrottledPeriods = () => Number(fs.readFileSync(`${cgroup.directory}/cpu.stat`, 'utf8').match(/^nr_throttled (\d+)/m)[1]);
  execFileSync('taskset', ['-apc', '0', String(target.pid)]);
  cgroup.add(target.pid);
  cgroup.add(new Child('taskset', ['-c', '0', 'sh', '-c', 'while :; do :; done']).pid);
  cgroup.setQuota(20_000);
  await waitUntil(() => readThrottledPeriods() >= 3);
  // Processes that share one CPU cannot use up this quota.
  cgroup.setQuota(150_000);
  const { report } = await profileTarget(target);

  assert.ok(report.loops[0].cpu_wait_ms > 10);
  assertHas(report.loops[0], { throttled_ms: 0 });
}, { causesCpuWait: true });

test('a loop that is woken late stalls, although its turns are short', async () => {
  const cgroup = createCgroup();
  const target = await startWorkload('turns.js spin 0.05 10');
  cgroup.add(target.pid);
  execFileSync('taskset', ['-apc', '0', String(target.pid)]);
  execFileSync('chrt', ['--idle', '-ap', '0', String(target.pid)]);
  for (let i = 0; i < 2; i++) cgroup.add(new Child('taskset', ['-c', '0', 'sh', '-c', 'while :; do :; done']).pid);
  const { report, top } = await profileTarget(target);

  assert.equal(report.status, 'cpu-starved');
  assertHas(top, { cause: 'cpu-wait' });
  assertNothingToFix(report);
  assertTimeBreakdown(report);
}, { causesCpuWait: true });
