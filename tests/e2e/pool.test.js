'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const {
  IS_STRIPPED, NODE_MAJOR, assertHas, assertNear, assertNotBlamed, assertNothingToFix, compile, findHotspot, findLineNumber,
  profileScenario, test,
} = require('./harness');

// Some builds submit file operations to io_uring and not to the pool.
const profilePool = (scenario, { env, ...options } = {}) => profileScenario(`pool.js ${scenario}`, { env: { UV_USE_IO_URING: '0', ...env }, ...options });
const findTaskKind = (report, name) => report.pools[0].kinds.find((kind) => kind.kind === name);

function testFallback(name, options, note) {
  test(name, async () => {
    const { report, top } = await profilePool('starveRead', options);

    assert.equal(report.status, 'pool-starved');
    assertHas(top, { where: 'pool', cause: 'pool-starved', estimated: true, detail: /pbkdf2|crypto/ });
    assertHas(report.pools[0], { threads: 4, probed: false, wait_ms: { p50: null, p99: null, max: null } });
    assert.match(report.notes.join(), note);
  });
}

test('tasks that were stuck before the attach are reported', async () => {
  const { report, top } = await profilePool('stuckAlready');

  assert.equal(report.status, 'pool-starved');
  assertHas(top, { where: 'pool', runs: 4, lower_bound: true, detail: /openat .*\/silent$/, advice: /mostly wait/ });
  assertHas(report.pools[0], { threads: 4, unfinished_tasks: 4 });
  assert.ok(report.pools[0].utilization > 0.9 && report.pools[0].effective_size < 0.5);
});

test('file operations through io_uring get a note, in the builds that have it', async () => {
  const { report, target } = await profilePool('starveStat', { env: { UV_USE_IO_URING: '1' } });
  const threads = fs.readdirSync(`/proc/${target.pid}/task`).map((tid) => fs.readFileSync(`/proc/${tid}/comm`, 'utf8'));

  assert.equal(/io_uring/.test(report.notes.join()), /iou-sqp/.test(threads.join()));
});

function testWithProbes() {
  testFallback('without probes, busy spans and samples still show starvation', { args: ['--no-pool-probes'] }, /no probes/);

  for (const [links, env] of [['one link', {}], ['a link for each probe', { LOOPLAT_SINGLE_PROBES: '1' }]]) {
    test(`async pbkdf2 starves fs.readFile (${links})`, async () => {
      const { report, top } = await profilePool('starveRead', { profiler: { env } });

      assert.equal(report.status, 'pool-starved');
      assertHas(top, {
        function: 'hashPassword', line: findLineNumber('pool.js', 'crypto.pbkdf2('), where: 'pool', cause: 'pool-starved', detail: 'pbkdf2', verdict: 'offload', runs: 24,
      });
      assertNotBlamed(report, 'readTemplate', ['hashPassword']);
      // A readFile is an open, an fstat, a read and a close, until Node 26 makes it one task.
      const [kind, steps] = NODE_MAJOR < 26 ? ['fs.open', 4] : ['fs.readFile', 1];
      assertHas(report.pools[0].victims.find((delayed) => delayed.function === 'readTemplate' && delayed.kind === kind), { tasks: 3 });
      assertHas(report.pools[0], { threads: 4, tasks: 24 + 3 * steps, estimated: false });
    });
  }

  test('wait plus run agrees with the workload\'s clock', async () => {
    const { report, measuredDurationsMs } = await profilePool('starveStat');
    const { wait_ms: wait, run_ms: run, tasks } = findTaskKind(report, 'fs.stat');

    assert.equal(tasks, 3);
    assertNear(wait.max + run.max, Math.max(...measuredDurationsMs), 0.1);
  });

  test('one huge randomBytes among small ones', async () => {
    const uncontended = await profilePool('hugeAmongSmall');
    const { report, top } = await profilePool('hugeAmongSmall', { env: { UV_THREADPOOL_SIZE: '1' } });

    assertHas(findHotspot(uncontended.report, 'makeKeystream'), { where: 'pool', verdict: 'leave', runs: 1 });
    assertHas(top, { function: 'makeKeystream', detail: 'randomBytes', cause: 'pool-starved', verdict: 'slice' });
    assertHas(report.pools[0], { threads: 1, tasks: 21 });
    assertHas(report.pools[0].victims[0], { function: 'makeToken' });
  });

  test('reads of an idle FIFO are attributed to the function that opened it', async () => {
    const { report, top } = await profilePool('stuckLater');

    assertHas(top, { function: 'readIdleFifo', cause: 'pool-starved', runs: 4, lower_bound: true, detail: /^fs\.read(File)?: read .*\/silent$/ });
    assertHas(report.pools[0], { unfinished_tasks: 4, waiting_tasks: 1 });
    assertHas(report.pools[0].victims[0], { function: 'checkFile', kind: 'fs.stat' });
  });

  test('a healthy pool that starts after the attach is counted, and not flagged', async () => {
    const { report } = await profilePool('healthy', { env: { UV_THREADPOOL_SIZE: '6' } });

    assert.equal(report.status, 'healthy');
    assertHas(report.pools[0], { threads: 6, tasks: 101 });
    assertHas(findTaskKind(report, 'fs.stat'), { tasks: 100 });
    assertNothingToFix(report);
  });

  test('DNS lookups starve each other at half of the pool', async () => {
    const { report, top } = await profilePool('lookups', { env: { LD_PRELOAD: compile('slow_dns.c', ['-shared', '-fPIC']) } });

    assertHas(top, { function: 'findHost', cause: 'pool-starved', runs: 8, advice: /only 2 of the 4 threads/ });
    // The lookups' half of the pool is full for at least as long as one of them waits.
    assert.ok(report.pools[0].full_ms >= 0.9 * report.pools[0].wait_ms.max, JSON.stringify(report.pools));
  });

  test('a read is attributed to the function that opened the file, unless the descriptor was reused', async () => {
    const findLongRead = async (scenario) => (await profilePool(scenario)).report.hotspots
      .find((hotspot) => /^fs.read/.test(hotspot.detail) && hotspot.run_ms.max > 50);

    assertHas(await findLongRead('readOpened'), { function: 'openJournal' });
    for (const scenario of ['readAfterCloseSync', 'readAfterSuspension']) assert.notEqual((await findLongRead(scenario)).function, 'openJournal');
  });

  test('each kind of task is named', async () => {
    const { report } = await profilePool('kinds');

    assert.deepEqual(report.pools[0].kinds.map((kind) => kind.kind).sort(), ['DNS lookup', 'fs.readdir', 'key generation', 'scrypt', 'zlib']);
  });

  test('a high rate of short tasks is measured in probe windows', async () => {
    const { report, done } = await profilePool('highRate');
    const [pool] = report.pools;

    assertHas(pool, { probed: true, estimated: true });
    assert.ok(findTaskKind(report, 'fs.stat').tasks < done.tasks / 5);
    assert.ok(pool.tasks > done.tasks / 4 && pool.tasks < done.tasks * 4, `${pool.tasks} for ${done.tasks}`);
    assertNothingToFix(report);
  });

  test('between those windows the submitter is inferred, unless two are possible', async () => {
    const { report, top } = await profilePool('oneSubmitterAtHighRate');
    assertHas(report.pools[0], { estimated: true });
    assertHas(top, { function: 'hashPassword', cause: 'pool-starved', detail: 'pbkdf2' });

    const { hotspots } = (await profilePool('twoSubmittersAtHighRate')).report;
    const findPoolHotspot = (name) => hotspots.find((hotspot) => hotspot.function === name && hotspot.where === 'pool');
    assertHas(findPoolHotspot('(unknown)'), { detail: /pbkdf2|crypto/ });
    assert.ok((findPoolHotspot('hashPassword')?.runs ?? 0) <= 8);
  });

  test('--callbacks counts callbacks by phase', async () => {
    const { report } = await profilePool('phases', { args: ['--callbacks'] });
    const { phases, ms } = report.loops[0].callbacks;

    assertNear(phases.check.callbacks, 50, 0, 2);
    assertNear(phases.timers.callbacks, 51, 0, 25);
    assert.ok(ms.p50 > 0 && ms.max <= report.loops[0].turn_ms.max * 1.03);
  });
}

if (IS_STRIPPED) testFallback('a stripped libuv falls back to busy spans', {}, /stripped/);
else testWithProbes();
