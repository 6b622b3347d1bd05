'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const {
  Child, LOOPLAT, NOBODY, ROOT, assertExit, assertHas, attach, createTempDirectory, findHotspot, looplat, record, runJson, startWorkload,
  test, waitUntil,
} = require('./harness');

const VERSION_1 = path.join(ROOT, 'tests/recordings/version-1.looplat');
const listFunctionsToFix = (report) => report.hotspots.filter((hotspot) => hotspot.verdict !== 'leave').map((hotspot) => hotspot.function).sort();

function copyVersion1(change) {
  const file = path.join(createTempDirectory(), 'copy.looplat');
  fs.writeFileSync(file, change(fs.readFileSync(VERSION_1)), { mode: 0o644 });
  return file;
}

async function startRecording(args = [], options = {}) {
  const file = path.join(createTempDirectory(), 'long.looplat');
  const target = await startWorkload(`incident.js endless${options.isBusy ? ' 1' : ''}`);
  const profiler = await attach(['record', '-o', file, '-p', target.pid, ...args], options);
  target.go();
  return { file, target, profiler };
}

test('a replayed report equals the live one', async () => {
  for (const scenario of ['incident.js mixed', 'pool.js stuckLater', 'multiprocess.js workers', 'causes.js execSync']) {
    const { file, report } = await record(scenario, { args: ['--stateful', 'buildIndex'] });

    assert.deepEqual(await runJson('report', file), report);
  }
});

test('a version 1 recording opens completely, without root', async () => {
  const file = copyVersion1((bytes) => bytes);
  const binary = path.join(path.dirname(file), 'looplat');
  fs.copyFileSync(LOOPLAT, binary);
  const run = await new Child(binary, ['report', file, '--format', 'json'], { uid: NOBODY, gid: NOBODY }).ended;
  const report = JSON.parse(run.stdout);

  assertHas(report, { status: 'blocked', stall_count: 8, notes: [] });
  assertHas(findHotspot(report, 'renderPage'), { runs: 5, cause: 'cpu', verdict: 'slice', file: /incident\.js$/ });
  assertHas(findHotspot(report, 'deriveKey'), { runs: 3, cause: 'crypto', verdict: 'offload' });
  assertHas(findHotspot(report, 'hashPassword'), { runs: 1, where: 'pool' });
});

test('a version 2 recording opens completely', async () => {
  const report = await runJson('report', path.join(ROOT, 'tests/recordings/version-2.looplat'));

  assertHas(report, { status: 'blocked', stall_count: 8, notes: [] });
  assertHas(findHotspot(report, 'renderPage'), { runs: 5, cause: 'cpu', verdict: 'slice', file: '/srv/app/incident.js' });
  assertHas(findHotspot(report, 'deriveKey'), { runs: 3, cause: 'crypto' });
  assertHas(findHotspot(report, 'hashPassword'), { runs: 1, where: 'pool' });
});

test('a version 3 recording opens completely', async () => {
  const report = await runJson('report', path.join(ROOT, 'tests/recordings/version-3.looplat'));
  const hotspot = findHotspot(report, 'renderOrder');

  assertHas(report, { status: 'blocked', stall_count: 5, notes: [] });
  assertHas(hotspot, { runs: 5, cause: 'cpu', file: '/srv/app/server.js', requests: [{ method: 'GET', route: '/orders/:id', runs: 5 }] });
  assertHas(hotspot.async_stack[0], { function: 'showOrder', line: 5 });
  assert.ok(hotspot.waiting_events > 0);
  assertHas(report.loops[0].heap, { limit_bytes: 4 * 2 ** 30 });
});

test('a version 4 recording opens completely', async () => {
  const report = await runJson('report', path.join(ROOT, 'tests/recordings/version-4.looplat'));

  assertHas(report, { status: 'blocked', notes: [] });
  assertHas(findHotspot(report, 'Handlers.spin'), { runs: 3, cause: 'cpu', line_approximate: true, reason: /a hand-off to an executor takes 2 ms/ });
});

test('report reapplies the rule, and filters by time, process or function', async () => {
  const report = (...args) => runJson('report', VERSION_1, ...args);
  const unfiltered = await report();
  const twoSecondsIn = new Date(Date.parse(unfiltered.start) + 2001).toISOString();

  assertHas(findHotspot(await report('--budget', '35ms'), 'renderPage'), { within_budget: true });
  assertHas(findHotspot(await report('--worker-start', '5ms'), 'renderPage'), { verdict: 'offload' });
  assertHas(findHotspot(await report('--worker-start', '5ms', '--stateful', 'renderpage'), 'renderPage'), { verdict: 'slice' });
  assert.deepEqual(listFunctionsToFix(await report('--to', '1')), ['renderPage']);
  assert.deepEqual(listFunctionsToFix(await report('--from', '2s')), ['deriveKey']);
  assert.deepEqual(listFunctionsToFix(await report('--from', twoSecondsIn)), ['deriveKey']);
  assertHas(await report('--function', 'pbkdf2Sync'), { stall_count: 3 });
  assert.deepEqual(await report('-p', unfiltered.loops[0].pid), unfiltered);
  assertExit(await looplat(['report', VERSION_1, '-p', 1]), 1, /no loop of that process/);
  assertExit(await looplat(['report', VERSION_1, '--from', '1h']), 1, /nothing between/);
  assertExit(await looplat(['report', VERSION_1, '--fail-over', '20ms']), 3, /over --fail-over/);
});

test('a foreign, corrupt or newer file gets a clear error', async () => {
  const open = (change) => looplat(['report', copyVersion1(change)]);
  const withVersion = (bytes, version) => {
    bytes.writeInt32LE(version, 8);
    bytes.writeInt32LE(~version, 12);
    return bytes;
  };

  assertExit(await open(() => ''), 1, /is empty/);
  assertExit(await open(() => '{"schema": 1}'), 1, /not a looplat recording/);
  assertExit(await open((bytes) => withVersion(bytes, 99)), 1, /version 99, from a newer looplat/);
  assertExit(await open((bytes) => bytes.fill(7, 900, 904)), 1, /corrupt after byte \d+/);
  assertExit(await looplat(['report', '/no/such']), 1, /cannot read \/no\/such: No such file/);
  assertExit(await looplat(['report', ROOT]), 1, /Is a directory/);
});

test('a truncated recording opens up to the truncation, with a note', async () => {
  const report = await runJson('report', copyVersion1((bytes) => bytes.subarray(0, -5)));

  assert.ok(listFunctionsToFix(report).includes('renderPage'));
  assert.match(report.notes.join(), /truncated/);
});

test('after kill -9, everything up to the last second opens', async () => {
  const { file, profiler } = await startRecording();
  await sleep(2300);
  profiler.process.kill('SIGKILL');
  await profiler.ended;
  const report = await runJson('report', file);

  assert.ok(report.duration_ms >= 2000 && findHotspot(report, 'renderPage').runs > 20);
  assert.match(report.notes.join(), /truncated/);
});

test('a full disk ends the recording, and what was written opens', async () => {
  const [small, retained] = [createTempDirectory(), path.join(createTempDirectory(), 'kept')];
  const target = await startWorkload('incident.js endless');
  const script = 'mount -t tmpfs -o size=16k none "$1" && "$0" record -o "$1/r" -p "$2"; echo "status $?" >&2; cp "$1/r" "$3"';
  target.go();
  const run = await new Child('unshare', ['--mount', 'sh', '-c', script, LOOPLAT, small, target.pid, retained]).ended;

  assert.match(run.stderr, /No space left on device\. What was written will open\nstatus 1/);
  assert.ok(findHotspot(await runJson('report', retained), 'renderPage').runs > 5);
});

test('a recording is private, is the invoking user\'s, and is not overwritten by accident', async () => {
  const { file, target, profiler } = await startRecording([], { env: { SUDO_UID: NOBODY, SUDO_GID: NOBODY } });
  await profiler.stop();
  const before = fs.readFileSync(file);

  assertHas(fs.statSync(file), { uid: NOBODY, mode: 0o100600 });
  assertExit(await looplat(['record', '-o', file, '-p', target.pid]), 1, /exists.*--force/);
  assertExit(await looplat(['record', '-o', file, '--force', '--name', 'no-such-name']), 1, /no process/);
  assertExit(await looplat(['report', file, '-o', file]), 1, /is a recording/);
  assert.deepEqual(fs.readFileSync(file), before);
  assertExit(await looplat(['record', '-o', file, '--force', '-p', target.pid, '-d', '0.1']), 0, /watching/);
  assert.notDeepEqual(fs.readFileSync(file), before);
});

test('a capture that measures nothing neither replaces nor creates a recording', async () => {
  const file = copyVersion1((bytes) => bytes);
  const directory = path.dirname(file);
  const withoutLoop = new Child('sleep', ['1h']);
  const failures = [
    [['--', 'no-such-command'], /no-such-command/],
    [['--', 'sleep', '1.2'], /no event loop/],
    [['-p', withoutLoop.pid, '-d', '0.1'], /no event loop/],
  ];

  for (const [args, message] of failures) {
    assertExit(await looplat(['record', '--force', '-o', file, ...args]), 1, message);
    assertExit(await looplat(['record', '-o', path.join(directory, 'new.looplat'), ...args]), 1, message);
  }
  assert.deepEqual(fs.readFileSync(file), fs.readFileSync(VERSION_1));
  assert.deepEqual(fs.readdirSync(directory), [path.basename(file)]);
});

test('--max-size keeps the newest part', async () => {
  const { file, profiler } = await startRecording(['--max-size', '64K', '--budget', '200us'], { isBusy: true });
  const sizes = [];
  await waitUntil(async () => {
    sizes.push(fs.statSync(file).size);
    await sleep(150);
    return sizes.at(-1) < sizes.at(-2);
  });
  await sleep(1100);
  const live = await profiler.stop();
  const retained = await runJson('report', file);

  assert.ok(Math.max(...sizes) <= 64 << 10);
  assert.ok(retained.duration_ms < live.duration_ms && retained.stall_count > 0);
  assert.ok(Math.abs(Date.parse(retained.start) + retained.duration_ms - Date.parse(live.start) - live.duration_ms) < 2);
  assert.match(retained.notes.join(), /older part/);
});

test('diff distinguishes slicing from an async function that never yields', async () => {
  const files = {};
  for (const scenario of ['whole', 'halved', 'sliced', 'falselySliced']) files[scenario] = (await record(`incident.js ${scenario}`)).file;
  const change = async (before, after) => findHotspot(await runJson('diff', files[before], files[after]), 'importRows');

  assertHas(await change('whole', 'sliced'), { change: 'gone', remark: /gives the loop a turn/ });
  assertHas(await change('whole', 'falselySliced'), { change: 'same', remark: /never yields/ });
  assertHas(await change('whole', 'halved'), { change: 'better' });
  assertHas(await change('halved', 'whole'), { change: 'worse' });
  assertHas(await change('sliced', 'whole'), { change: 'new' });
});
