'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const {
  BUILD, IS_STRIPPED, NODE, ROOT, assertFunctionsToFix, assertHas, assertNear, assertNotBlamed, assertTimeBreakdown, compile,
  createTempDirectory, findHotspot, findLineNumber, getStalls, looplat, median, profileScenario, profileTarget, startProgram, sum, test,
} = require('./harness');

const getPartShare = (hotspot, part) => hotspot.parts_ms[part] / sum(Object.values(hotspot.parts_ms));
const parseCount = (detail) => Number(detail.match(/about ([\d,]+)/)[1].replaceAll(',', ''));

async function assertCause(scenario, expected, options) {
  const result = await profileScenario(`causes.js ${scenario}`, options);

  assert.equal(result.report.status, 'blocked');
  assertHas(result.top, { where: 'loop', within_budget: false, ...expected });
  assertNear(result.top.run_ms.p50, median(result.measuredDurationsMs), 0.15);
  assertTimeBreakdown(result.report);
  return result;
}

test('crypto and zlib name their asynchronous forms', async () => {
  await assertCause('crypto', {
    function: 'deriveKey', line: findLineNumber('causes.js', '150_000'), cause: 'crypto', verdict: 'offload', advice: /with crypto\.pbkdf2:/,
  });
  await assertCause('zlib', { function: 'compressPage', cause: 'zlib', verdict: 'offload', advice: /zlib\.gzip/ });
});

test('stringify and parse of an object nested by doubling 20 times', async () => {
  const { report } = await profileScenario('causes.js doubledJson', { flags: ['--max-semi-space-size=256', '--min-semi-space-size=256'] });

  assertHas(findHotspot(report, 'encodeTree'), { cause: 'json', verdict: 'slice', detail: 'JSON.stringify' });
  assertHas(findHotspot(report, 'decodeTree'), { cause: 'json', verdict: 'slice', detail: 'JSON.parse' });
  assertTimeBreakdown(report);
});

test('a slow file is named by its path', async () => {
  const { top } = await assertCause('slowFile', {
    function: 'loadManifest', cause: 'sync-io', verdict: 'offload', detail: /^fs\.readFileSync: read \/.*\/manifest\.json$/, advice: /fs\.readFile:/,
  });
  assert.ok(getPartShare(top, 'blocked') > 0.7);
});

test('a child is named by its program, without arguments', async () => {
  const expected = { cause: 'child-process', verdict: 'offload' };
  const { report, stderr } = await assertCause('execSync', { ...expected, function: 'runCommand', detail: 'child_process.execSync: sleep' });

  assert.doesNotMatch(JSON.stringify(report) + stderr, /secret/);
  assert.equal(report.loops.length, 1);
  await assertCause('spawnSync', { ...expected, function: 'runProgram', detail: 'child_process.spawnSync: sleep' });
});

test('a full pipe blocks the logger', async () => {
  const slowReader = '{ "$@" 2>&1 >&3 | while [ "$(head -c 65536 | wc -c)" != 0 ]; do sleep 0.02; done; } 3>&1';
  const { top } = await profileScenario('causes.js fullPipe', { wrapper: ['sh', '-c', slowReader, 'sh'] });

  assertHas(top, { function: 'logEverything', cause: 'sync-io', detail: 'write standard error (a pipe)', advice: /reader/ });
});

test('Atomics.wait is a lock, and many short blocks add up', async () => {
  await assertCause('lock', { function: 'waitForLock', cause: 'lock', verdict: 'offload', advice: /Atomics\.waitAsync/ });
  const { top } = await assertCause('shortBlocks', { function: 'waitOften', cause: 'lock' });
  assert.ok(top.parts_ms.blocked > 0.9 * 60 * top.runs);
});

test('a structured clone is not sent to a worker, and a heap snapshot is not sliced', async () => {
  const copy = { cause: 'cpu', verdict: 'slice', reason: /^Copying its data/, detail: 'a structured clone' };

  await assertCause('clone', { ...copy, function: 'copyState' }, { args: ['--worker-start', '5ms'] });
  const { report } = await profileScenario('causes.js largeMessages');
  assertHas(findHotspot(report, 'sendRows'), copy);
  assertHas(findHotspot(report, 'node::worker::MessagePort::OnMessage'), copy);
  assertHas((await profileScenario('causes.js heapSnapshot')).top, { function: 'dumpHeap', verdict: 'offload', detail: /heap snapshot/ });
});

function buildAddon() {
  const addon = path.join(createTempDirectory(), 'slow.node');
  fs.renameSync(compile('addon.c', ['-shared', '-fPIC', '-fomit-frame-pointer']), addon);
  return addon;
}

test('an addon that sleeps or computes cannot be sliced', async () => {
  const addon = buildAddon();

  await assertCause(`addon ${addon} sleep_50_ms`, { function: 'callAddon', cause: 'sleep', verdict: 'offload', detail: /nanosleep/ });
  const { top } = await assertCause(`addon ${addon} spin`, { function: 'callAddon', cause: 'cpu', verdict: 'offload', detail: /slow\.node/ });
  assert.equal(top.stack[0].function, 'spin');
  assert.ok(top.stack.some((frame) => /^v8impl::/.test(frame.function)) || IS_STRIPPED, JSON.stringify(top.stack));
});

test('an addon\'s own lock is attributed to it, even in a completion that libuv calls', async () => {
  const { top } = await profileScenario(`causes.js addon ${buildAddon()} queue_work`);

  assertHas(top, { function: 'publish_result', cause: 'lock', verdict: 'offload' });
});

test('a growing descriptor table blames no function', async () => {
  const { report } = await profileScenario('causes.js descriptors', { args: ['--budget', '3ms'] });

  assertHas(findHotspot(report, '(housekeeping)'), {
    cause: 'housekeeping', verdict: 'leave', detail: /^openat: growing the descriptor table$/, advice: /does not recur/,
  });
  assert.ok(findHotspot(report, '(housekeeping)').stack.some((frame) => frame.function === 'openSome'));
  assertFunctionsToFix(report, [], { overBudgetOnly: true });
});

test('a wait for the allocator\'s lock is not attributed to the caller', async () => {
  const { top } = await profileTarget(await startProgram(compile('malloc_lock.c'), []));

  assertHas(top, { function: '(housekeeping)', cause: 'housekeeping', verdict: 'leave', advice: /allocator/ });
}, { isBuildIndependent: true });

test('major page faults are blocked time', async () => {
  // Not the temporary directory, which may be a tmpfs.
  const { top } = await profileTarget(await startProgram(compile('page_faults.c'), [path.join(ROOT, 'tests')]));

  assertHas(top, { function: 'read_cold_pages' });
  assert.ok(top.parts_ms.blocked > 0.2 * top.total_ms, JSON.stringify(top.parts_ms));
  // On a fast disk, the fault handler's CPU time exceeds the I/O wait.
  if (top.cause === 'cpu') assert.ok(top.parts_ms.running > 0.8 * top.parts_ms.blocked && /sync-io/.test(top.advice), top.advice);
  else assertHas(top, { cause: 'sync-io', detail: 'a page fault', advice: /memory/ });
}, { isBuildIndependent: true });

test('a regex is shown with its pattern, compiled or interpreted', async () => {
  const expected = { function: 'checkPath', cause: 'regex', verdict: 'offload', advice: /^Fix the pattern first/ };

  assertHas((await profileScenario('causes.js regex', { flags: ['--no-regexp-tier-up'] })).top, { ...expected, detail: String.raw`/(\/.+)+$/ (compiled)` });
  assertHas((await profileScenario('causes.js regex', { flags: ['--regexp-interpret-all'] })).top, { ...expected, detail: String.raw`/(\/.+)+$/ (interpreted)` });
});

test('many short matches are ordinary work', () => assertCause('shortMatches', { function: 'countWords', cause: 'cpu' }));

test('a forced collection has the verdict leave, and the advice to delete the call', async () => {
  // That build has no frame for gc(), and the frames beneath it are not always reached.
  const expected = { function: 'tidyUp', cause: 'gc', verdict: 'leave', advice: BUILD === 'conda-22' ? /delete (that|the) call/i : /^Delete the call/ };
  const { top } = await assertCause('forcedGc', expected, { flags: ['--expose-gc'] });

  assert.ok(top.parts_ms.gc > 4 * top.parts_ms.running);
  assert.ok(IS_STRIPPED || top.gc_ms.major > 5 * top.gc_ms.minor);
});

test('a function that is on the stack during a pause does not get the verdict slice', async () => {
  const { report } = await profileScenario('causes.js survivors', { flags: ['--max-semi-space-size=64', '--min-semi-space-size=64'] });
  const overBudget = report.hotspots.filter((hotspot) => !hotspot.within_budget);

  assert.ok(overBudget.some((hotspot) => hotspot.cause === 'gc' && (IS_STRIPPED || hotspot.gc_ms.minor > 0)), JSON.stringify(overBudget));
  assertFunctionsToFix(report, [], { overBudgetOnly: true });
});

test('microtask chains that await but never yield', async () => {
  const expected = { cause: 'microtasks', verdict: 'slice', advice: /did not give the loop a turn/ };

  assertNear(parseCount((await assertCause('promises', { ...expected, function: 'importRows' })).top.detail), 8000, 0.25);
  assertNear(parseCount((await assertCause('ticks', { ...expected, function: 'drainQueue' })).top.detail), 4000, 0.25);
  await assertCause('awaitedCalls', { function: 'hashEachPassword', cause: 'crypto', verdict: 'offload', advice: /did not give/ });
});

test('bursts of tiny callbacks', async () => {
  const expected = { function: 'refreshEntry', cause: 'many-callbacks', verdict: 'slice' };

  assertNear(parseCount((await assertCause('immediates', expected)).top.detail), 2000, 0.25);
  assertHas((await profileScenario('causes.js timers')).top, expected);
  assertHas((await profileScenario('causes.js messages')).top, expected);
});

test('callbacks that share a turn are separate runs', async () => {
  const { report } = await profileScenario('causes.js neighbours');

  assertNear(findHotspot(report, 'longCallback').run_ms.p50, 70, 0.1);
  assertNear(findHotspot(report, 'otherLongCallback').run_ms.p50, 30, 0.15);
  assertNotBlamed(report, 'shortNeighbour', ['longCallback', 'otherLongCallback']);
  assert.equal(getStalls(report).length, 5);
});

test('writing to a socket is evidence of state', () => assertCause('writesAsItGoes', {
  function: 'streamReport', verdict: 'slice', purity: 'state-seen',
}));

test('a lazy require is a stall, with that advice', () => assertCause('lazyRequire', {
  function: 'handleFirstExport', advice: /start-up/,
}));

for (const extension of ['js', 'mjs']) {
  test(`start-up is reported separately (.${extension})`, async () => {
    const file = path.join(createTempDirectory(), `main.${extension}`);
    fs.writeFileSync(file, `
      function buildTables() { for (const end = performance.now() + 400; performance.now() < end;); }
      function serveLater() { for (const end = performance.now() + 40; performance.now() < end;); }
      buildTables();
      setTimeout(serveLater, 50);
      setTimeout(() => {}, 150);`);
    const report = JSON.parse((await looplat(['--format', 'json', '--', NODE, file])).stdout);

    assertHas(report.loops[0].start_up, { function: 'buildTables' });
    assert.ok(report.loops[0].start_up.ms > 400 && report.loops[0].turn_ms.max < 100);
    assert.deepEqual(report.hotspots.filter((hotspot) => hotspot.verdict !== 'leave').map((hotspot) => hotspot.function), ['serveLater']);
  });
}
