'use strict';
const assert = require('node:assert/strict');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const {
  assertHas, assertNear, assertNothingToFix, attach, createTempDirectory, findLineNumber, getWorkloadPath, looplat,
  profileTarget, runJson, startProgram, test,
} = require('./harness');
const { PYTHON, createTestWithPackage } = require('./python');

const testWithAnyio = createTestWithPackage('anyio');
const start = (...args) => startProgram(PYTHON, [getWorkloadPath('pools.py'), ...args]);

// Returns the JSON report and the text report of one capture.
async function recordScenario(...args) {
  const file = path.join(createTempDirectory(), 'pool.looplat');
  const target = await start(...args);
  const profiler = await attach(['record', '-o', file, '-p', target.pid]);
  target.go();
  const done = await target.message('done');
  await profiler.stop();
  return { done, report: await runJson('report', file), text: (await looplat(['report', file])).stdout };
}

for (const [name, title, setting] of [
  ['executor', 'ThreadPoolExecutor', /max_workers \(now 4\)/],
  ['asyncio', 'asyncio', /set_default_executor \(now 4\)/],
  ['anyio', 'AnyIO', /total_tokens \(now 4\)/],
]) {
  const testPool = name === 'anyio' ? testWithAnyio : test;

  testPool(`${name}: a backlog starves the pool, and its figures match the workload's clock`, async () => {
    const { done, report, text } = await recordScenario('backlog', name);
    const [pool] = report.pools;

    assertHas(report, { status: 'pool-starved' });
    assertHas(report.hotspots[0], {
      function: 'query_database', line: findLineNumber('pools.py', 'time.sleep('), where: 'pool', cause: 'pool-starved',
      remedy: 'limit-concurrency', advice: setting,
    });
    assertHas(pool, { threads: 4, unfinished_tasks: 0, waiting_tasks: 0 });
    assertNear(pool.tasks, done.tasks, 0.1);
    assertNear(pool.run_ms.p50, done.medianRunMs, 0.1);
    assertNear(pool.utilization * pool.threads * report.duration_ms, done.busyMs, 0.1);
    assertNear(pool.full_ms, done.fullMs, 0.1);
    assert.match(text, new RegExp(`${title} pool of \\d+ +4 threads`));
    assert.match(text, /about [\d.]+ ms on average, with up to \d+ tasks queued/);
    assertNear(pool.mean_wait_ms, done.meanWaitMs, 0.1);
  });

  testPool(`${name}: a pool below its size is healthy, and an idle thread has no task`, async () => {
    for (const scenario of ['sequential', 'underused']) {
      const { report, done } = await profileTarget(await start(scenario, name));

      assertNothingToFix(report);
      assertHas(report.pools[0], { threads: 4, full_ms: 0, starved_ms: 0, unfinished_tasks: 0 });
      assertNear(report.pools[0].tasks, done.tasks, 0.1);
      assertNear(report.pools[0].run_ms.p50, done.medianRunMs, 0.1);
    }
  });

  testPool(`${name}: attaching to a pool that is already stuck`, async () => {
    const profiler = await attach(['-p', (await start('stuck', name)).pid]);
    await sleep(1200);
    const report = await profiler.stop();

    assertHas(report, { status: 'pool-starved' });
    assertHas(report.hotspots[0], { function: 'query_database', cause: 'pool-starved', lower_bound: true });
    assertHas(report.pools[0], { unfinished_tasks: 4, waiting_tasks: 3 });
  });
}

test('a task that computes is attributed to its function', async () => {
  const { report, done } = await profileTarget(await start('computing', 'executor'));
  const hotspot = report.hotspots.find(({ where }) => where === 'pool');

  assertHas(hotspot, { function: 'compute_checksum', runs: 4 });
  assertNear(hotspot.run_ms.p50, done.medianRunMs, 0.1);
});

testWithAnyio('each pool of a process has its own figures', async () => {
  const { report } = await profileTarget(await start('two_pools', 'executor'));
  const findPool = (threadCount) => report.pools.find((pool) => pool.threads === threadCount);

  assertHas(findPool(40), { tasks: 1, starved_ms: 0 });
  assert.ok(findPool(4).starved_ms > 500);
});
