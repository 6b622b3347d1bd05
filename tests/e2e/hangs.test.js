'use strict';
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const { assertHas, assertNothingToFix, assertTimeBreakdown, attach, getStalls, startWorkload, test } = require('./harness');

const HANGS = {
  spin: { function: 'spinForever', cause: 'cpu' },
  regex: { function: 'checkPath', cause: 'regex', detail: /^\/\(\\\/\.\+\)\+\$\/ / },
  file: { function: 'readConfig', cause: 'sync-io', detail: /openat .*\/silent$/ },
  child: { function: 'awaitChild', cause: 'child-process', detail: /: sleep$/ },
  chain: { function: 'retryForever', cause: 'microtasks' },
};

for (const [scenario, expected] of Object.entries(HANGS)) {
  test(`attaching to a process that is already stuck: ${scenario}`, async () => {
    const target = await startWorkload(`hangs.js ${scenario}`);
    await sleep(100);
    const profiler = await attach(['-p', target.pid]);
    await profiler.waitUntil(() => profiler.stderr.includes('is stalled'));
    const report = await profiler.stop();

    assert.match(profiler.stderr, new RegExp(`is stalled, for at least .*: ${expected.function} `));
    assert.equal(report.status, 'blocked');
    assertHas(report.hotspots[0], { ...expected, lower_bound: true });
    assertHas(report.stalls[0], { ongoing: true, hotspot: 0 });
    assert.ok(report.stalls[0].ms > 0.8 * report.duration_ms && report.stalls[0].ms <= report.duration_ms);
    assertTimeBreakdown(report);
  });
}

test('a stall is printed while it lasts, and its evidence survives a kill', async () => {
  const target = await startWorkload('hangs.js later');
  const profiler = await attach(['-p', target.pid]);
  target.go();
  await profiler.waitUntil(() => profiler.stderr.match(/is stalled/g)?.length >= 2);
  target.process.kill('SIGKILL');
  const report = await profiler.finish();

  // The first notice came before the stall was a second old.
  assert.match(profiler.stderr, /is stalled, for at least \d+ ms: spinForever/);
  assertHas(report.hotspots[0], { function: 'spinForever', lower_bound: true });
  assert.ok(getStalls(report)[0].ms > 1000);
}, { isBuildIndependent: true });

test('a stopped process is not a hang', async () => {
  const target = await startWorkload('turns.js spin 0.5 100000');
  target.go();
  target.process.kill('SIGSTOP');
  await sleep(50);
  const profiler = await attach(['-p', target.pid]);
  for (const signal of ['SIGCONT', 'SIGSTOP', 'SIGCONT', 'SIGSTOP']) {
    await sleep(400);
    target.process.kill(signal);
  }
  await sleep(400);
  const report = await profiler.stop();

  assert.ok(report.stalls.every((stall) => stall.ms < 200), JSON.stringify(report.stalls));
  assert.doesNotMatch(profiler.stderr, /is stalled/);
  assertNothingToFix(report);
}, { isBuildIndependent: true });

test('time stopped inside a callback is not counted against it', async () => {
  const target = await startWorkload('turns.js spin 900 1');
  const profiler = await attach(['-p', target.pid]);
  target.go();
  await sleep(150);
  target.process.kill('SIGSTOP');
  await sleep(600);
  target.process.kill('SIGCONT');
  await target.message('done');

  assert.ok(getStalls(await profiler.stop())[0].ms < 500);
}, { isBuildIndependent: true });
