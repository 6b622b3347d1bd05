'use strict';
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const {
  Child, assertHas, assertNear, assertNothingToFix, attach, compile, findHotspot, getStalls, median, profileScenario, profileTarget,
  startProgram, startWorkload, test,
} = require('./harness');

const MIN_TURN_OVERHEAD_MS = 0.5;
const MEDIAN_TURN_OVERHEAD_MS = 1;
const MAX_TURN_OVERHEAD_MS = 2.5;

const findMainLoop = (report) => report.loops.find((loop) => loop.pid === loop.tid);

test('one computation unsliced, in 40 slices and in a Worker', async () => {
  const unsliced = await profileScenario('turns.js unsliced');
  const sliced = await profileScenario('turns.js sliced');
  const inWorker = await profileScenario('turns.js inWorker');
  const [unslicedMs] = unsliced.measuredDurationsMs;

  assert.equal(sliced.done.result, unsliced.done.result);
  assert.equal(inWorker.done.result, unsliced.done.result);
  assertHas(unsliced.top, { function: 'hashRange', cause: 'cpu', verdict: 'offload' });
  assertNear(findMainLoop(unsliced.report).turn_ms.max, unslicedMs, 0.02, 0.5);
  assertNear(median(sliced.measuredDurationsMs), unslicedMs / 40, 0.5);
  assertNear(findMainLoop(sliced.report).turn_ms.max, Math.max(...sliced.measuredDurationsMs), 0.25, 2);
  assert.ok(findMainLoop(inWorker.report).turn_ms.max < unslicedMs / 8, JSON.stringify(inWorker.report.loops));
  assert.equal(inWorker.report.loops.filter((loop) => loop.worker).length, 1);
});

test('the length and start of every stall agree with the workload\'s clock', async () => {
  for (const ms of [15, 120]) {
    const { report, target: { measuredRuns } } = await profileScenario(`turns.js spin ${ms} 7`);
    const stalls = getStalls(report).sort((a, b) => a.start.localeCompare(b.start));
    assert.equal(stalls.length, measuredRuns.length);
    const errorsMs = stalls.map((stall, i) => stall.ms - measuredRuns[i].ms);

    assertNear(Math.min(...errorsMs), 0, 0, Math.max(MIN_TURN_OVERHEAD_MS, 0.02 * ms));
    assertNear(median(errorsMs), 0, 0, MEDIAN_TURN_OVERHEAD_MS);
    for (const [i, stall] of stalls.entries()) {
      // The turn contains the run. It adds Node's timer dispatch, and any wait for a CPU around it.
      const maxErrorMs = MAX_TURN_OVERHEAD_MS + stall.parts_ms.cpu_wait;
      const leadMs = measuredRuns[i].startUnixMs - Date.parse(stall.start);

      assert.ok(errorsMs[i] >= -0.05 && errorsMs[i] <= maxErrorMs, `stall ${i} differs from its run by ${errorsMs[i]} ms`);
      // Both timestamps are truncated to milliseconds.
      assert.ok(leadMs >= -1 && leadMs <= errorsMs[i] + 2, `stall ${i} starts ${leadMs} ms before its run`);
    }
  }
});

for (const hook of ['best', 'tracepoint', 'raw']) {
  test(`turns equal the waits made, and a nested wait is part of its turn (${hook} hook)`, async () => {
    const target = await startProgram(compile('nested_epoll.c'), []);
    const { report, top, done, measuredDurationsMs } = await profileTarget(target, ['--hook', hook]);
    // fexit does not see the return of a wait that began before the attach.
    const missedWaits = report.capture.hook === 'fentry' ? 1 : 0;

    assertNear(report.loops[0].turns, done.waits, 0, missedWaits);
    assertHas(report.loops[0], { runtime: 'native', name: 'nested_epoll' });
    assertHas(top, { runs: 1, detail: 'epoll_wait' });
    assertNear(getStalls(report)[0].ms, measuredDurationsMs[0], 0.02, 0.5);
  }, { isBuildIndependent: true });
}

test('the budget and the hints change the verdict', async () => {
  const profileWith = async (...args) => findHotspot((await profileScenario('turns.js spin 30', { args })).report, 'spinFor');

  assertHas(await profileWith(), { verdict: 'slice', reason: /Below the 50 ms offload line/, within_budget: false });
  assertHas(await profileWith('--worker-start', '5ms'), { verdict: 'offload', reason: /Assumed pure/, advice: /slices/ });
  assertHas(await profileWith('--worker-start', '5ms', '--pure', 'spinFor'), { verdict: 'offload', plan: null });
  assertHas(await profileWith('--worker-start', '5ms', '--stateful', 'spinFor'), { verdict: 'slice', purity: 'stateful' });
  assertHas(await profileWith('--budget', '100ms'), { verdict: 'slice', within_budget: true, plan: null });
  assertHas(await profileWith('--budget', '200ms', '--leave', '100ms'), { verdict: 'leave' });
}, { isBuildIndependent: true });

test('a budget below the kernel\'s tick still finds its stalls', async () => {
  const { report, top } = await profileScenario('turns.js spin 3 10', { args: ['--budget', '1.5ms'] });

  assertHas(top, { function: 'spinFor', within_budget: false });
  assert.ok(top.runs >= 8 && report.stall_count >= 10);
});

async function saturate(scenario, ...options) {
  const server = await startWorkload(`turns.js ${scenario}`);
  new Child('wrk', ['-t1', '-d60', ...options, server.messages[0].url]);
  await sleep(1000);
  const profiler = await attach(['-p', server.pid]);
  await sleep(1500);
  return profiler.stop();
}

function assertOnlyLoad(report) {
  assert.match(report.status, /saturated|cpu-starved/);
  assertNothingToFix(report);
}

test('a saturated server is not blamed on its handler', async () => {
  const report = await saturate('server', '-c96');

  assertOnlyLoad(report);
  assert.ok(report.stall_count > 10);
  assertHas(findHotspot(report, 'answerRequest'), { verdict: 'leave', estimated: true });
});

test('the timers of many requests are load, not a burst', () => saturate('timers', '-c600').then(assertOnlyLoad));

test('TLS handshakes on many sockets are load, not one long call', () => saturate('tls', '-c64', '-H', 'Connection: close').then(assertOnlyLoad));

test('load does not hide a long chain of few steps', async () => {
  const report = await saturate('importUnderLoad', '-c64');

  assert.equal(report.status, 'blocked');
  assertHas(report.hotspots[0], { function: 'importRows', cause: 'microtasks' });
  assert.ok(report.hotspots[0].runs >= 2);
});

test('an idle loop is healthy', async () => {
  const { report } = await profileScenario('turns.js idle');

  assertHas(report, { schema: 1, status: 'healthy' });
  assert.equal(report.loops.length, 1);
  assert.ok(report.loops[0].utilization < 0.05);
});

test('the report is printed when the target exits', async () => {
  const target = await startWorkload('turns.js spin 40 2');
  const profiler = await attach(['-p', target.pid]);
  target.go();
  await target.message('done');
  target.process.stdin.end();
  const report = await profiler.finish();

  assertHas(report.hotspots[0], { function: 'spinFor', runs: 2 });
  assertHas(report.loops[0], { exited: true });
}, { isBuildIndependent: true });
