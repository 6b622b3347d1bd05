'use strict';
const assert = require('node:assert/strict');
const {
  assertFunctionsToFix, assertHas, assertNear, assertNotBlamed, assertNothingToFix, assertTimeBreakdown, attach, createTempDirectory,
  findHotspot, findLineNumber, getWorkloadPath, looplat, median, profileTarget, profileUnderLoad, runJson, startProgram, test,
} = require('./harness');
const { PYTHON } = require('./python');

const SERVER = getWorkloadPath('server.py');
const start = (...args) => startProgram(PYTHON, [SERVER, ...args]);

for (const loop of ['asyncio', 'uvloop']) {
  test(`${loop}: a sleep, a CPU loop and a big json.loads are attributed to their lines`, async () => {
    for (const [name, line, expected] of [
      ['sleep_blocking', 'time.sleep(0.06)', { cause: 'sleep', verdict: 'offload', advice: /asyncio\.sleep.*asyncio\.to_thread/ }],
      ['compute_hash', 'the hot line', { cause: 'cpu', verdict: 'offload', advice: /process pool.*await asyncio\.sleep\(0\)/ }],
      ['parse', 'json.loads(', { cause: 'json', verdict: 'slice', detail: 'json.loads' }],
    ]) {
      const { report, top, measuredDurationsMs } = await profileTarget(await start(loop, name));

      assertHas(top, { function: name, file: SERVER, line: findLineNumber('server.py', line), runs: 4, ...expected });
      assertHas(report.loops[0], { runtime: 'python' });
      assertNear(top.run_ms.p50, median(measuredDurationsMs), 0.1);
      assert.ok(!top.stack.some((frame) => frame.function === 'start'));
    }
  });

  test(`${loop}: callbacks of one turn are separate runs, and a burst is one run`, async () => {
    const { report, top } = await profileTarget(await start(loop, 'neighbours'));

    assertHas(top, { function: 'long_neighbour', verdict: 'slice' });
    assertNotBlamed(report, 'short_neighbour', ['long_neighbour']);
    assertHas((await profileTarget(await start(loop, 'burst'))).top, { function: 'refresh_entry', cause: 'many-callbacks' });
  });

  test(`${loop}: attaching to a server that is already stuck`, async () => {
    const profiler = await attach(['-p', (await start(loop, 'hang')).pid]);
    await profiler.waitUntil(() => profiler.stderr.includes('is stalled'));

    assertHas((await profiler.stop()).hotspots[0], { function: 'hang', cause: 'sleep', lower_bound: true });
  });

  test(`${loop}: healthy load has nothing to fix`, async () => {
    const server = await start(loop);
    const report = await profileUnderLoad(server, ['wrk', '-t1', '-c64', '-d2s', server.messages[0].url]);

    assertNothingToFix(report);
    assertHas(findHotspot(report, 'count_primes'), { verdict: 'leave' });
  });
}

test('a decorator\'s wrapper is not the culprit', async () => {
  const { report } = await profileTarget(await start('asyncio', 'parse_timed'));

  assertHas(findHotspot(report, 'parse_timed'), { cause: 'json', runs: 4 });
});

test('a wait for the GIL is attributed to the function that holds it', async () => {
  for (const [handler, name] of [['held_by_call', 'derive_key'], ['held_asleep', 'call_driver'], ['held_by_bytecode', 'count_primes']]) {
    const { report, top } = await profileTarget(await start('asyncio', handler));

    assertHas(top, { function: name, file: SERVER, cause: 'gil', verdict: 'offload', remedy: 'worker', advice: /process pool/ });
    assertTimeBreakdown(report);
  }
});

test('a holder of the GIL without a Python frame blames no function', async () => {
  const { report, top } = await profileTarget(await start('asyncio', 'contended'));

  assertHas(top, { function: '(waiting for the GIL)', cause: 'gil', verdict: 'leave', advice: /process pool/ });
  assert.ok(top.parts_ms.gil > 10 * top.parts_ms.cpu_wait);
  assertNothingToFix(report);
  assertTimeBreakdown(report);
});

test('deep recursion, with a name that is not ASCII', async () => {
  const { top } = await profileTarget(await start('asyncio', 'deep'));

  assertHas(top, { function: '集計', cause: 'sleep' });
  assert.ok(top.stack.some((frame) => frame.function === '(cut)'));
});

test('a launched Python is symbolized, and its start-up is not a stall', async () => {
  const script = 'import asyncio, time\nasync def late():\n await asyncio.sleep(0.3)\n time.sleep(0.05)\n await asyncio.sleep(0.2)\nasyncio.run(late())';
  const report = JSON.parse((await looplat(['-f', 'json', '--', PYTHON, '-c', script])).stdout);

  assertHas(report.hotspots[0], { function: 'late', line: 4, cause: 'sleep' });
  assertFunctionsToFix(report, ['late'], { overBudgetOnly: true });
});

test('a process pool has its own calibrated start-up cost', async () => {
  const env = { XDG_CACHE_HOME: createTempDirectory() };
  const rule = async (runtime) => JSON.parse((await looplat(['place', '--ms', 9, '--runtime', runtime, '-f', 'json'], { env })).stdout).rule;

  assert.match((await looplat(['calibrate', '--python', PYTHON], { env })).stdout, /^A worker starts in \d/);
  assertHas(await rule('python'), { worker_start_source: 'calibrated' });
  assert.deepEqual(await rule('node'), (await runJson('place', '--ms', 9)).rule);
});
