'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const {
  assertHas, assertNear, attach, compile, createTempDirectory, findFreePort, findLineNumber, profileTarget,
  registerCleanup, startProgram, startServer, test, waitUntil,
} = require('./harness');

const build = () => compile('loops.c', ['-O2', '-fomit-frame-pointer', '-luv', '-luring']);
const REBUILD = { function: 'rebuild_index', file: /loops\.c$/, line: findLineNumber('loops.c', 'the hot line'), cause: 'cpu', runs: 4 };

for (const wait of ['libuv', 'poll', 'ppoll', 'select', 'io_uring']) {
  test(`a C loop on ${wait}, without frame pointers`, async () => {
    const { report, top } = await profileTarget(await startProgram(build(), [wait]));

    assertHas(top, REBUILD);
    assertNear(top.run_ms.p50, 60, 0.05);
    assert.ok(top.stack.some((frame) => frame.function === 'main') && report.loops[0].turns > 100);
  });
}

test('a poll on one descriptor inside a callback is part of the turn', async () => {
  assertHas((await profileTarget(await startProgram(build(), ['poll', 'poll_peer']))).top, { function: 'poll_peer', cause: 'sync-io', runs: 4 });
});

test('attaching to a native loop that is already spinning', async () => {
  const target = await startProgram(build(), ['libuv', 'spin']);
  target.go();
  await sleep(300);
  const profiler = await attach(['-p', target.pid]);
  await profiler.waitUntil(() => profiler.stderr.includes('is stalled'));

  assertHas((await profiler.stop()).hotspots[0], { function: 'rebuild_index', lower_bound: true });
});

test('generated code is symbolized from perf-PID.map', async () => {
  const target = await startProgram(build(), ['libuv', 'generated']);
  registerCleanup(() => fs.rmSync(`/tmp/perf-${target.pid}.map`, { force: true }));

  assertHas((await profileTarget(target)).top, { function: 'Ledger.settle(int)' });
});

test('a stripped program shows offsets, unless there is a debug file, or --debuginfod is given', async () => {
  const [program, store, port] = [build(), createTempDirectory(), await findFreePort()];
  const [, head, tail] = execFileSync('readelf', ['-n', program], { encoding: 'utf8' }).match(/Build ID: (..)(\w+)/);
  const start = execFileSync('nm', [program], { encoding: 'utf8' }).match(/0*(\w+) t rebuild_index/)[1];
  const debugFile = path.join(store, 'debug/.build-id', head, `${tail}.debug`);
  fs.mkdirSync(path.dirname(debugFile), { recursive: true });
  execFileSync('objcopy', ['--only-keep-debug', program, debugFile]);
  execFileSync('strip', [program]);
  const env = { DEBUGINFOD_URLS: `http://127.0.0.1:${port}`, DEBUGINFOD_CACHE_PATH: createTempDirectory() };
  const findTopHotspot = async (command, args = []) => (await profileTarget(await startProgram(command[0], [...command.slice(1), 'libuv']), args, { env })).top;

  await startServer(port, 'debuginfod', ['-p', port, '-d', ':memory:', '-F', store], { env: { DEBUGINFOD_URLS: '' } });
  await waitUntil(async () => (await fetch(`${env.DEBUGINFOD_URLS}/buildid/${head}${tail}/debuginfo`)).ok);
  assertHas(await findTopHotspot([program]), { function: `loops+0x${start}` });
  assertHas(await findTopHotspot([program], ['--debuginfod']), REBUILD);
  assertHas(await findTopHotspot(['unshare', '--mount', 'sh', '-c', 'mount -t overlay -o "lowerdir=$0:/usr/lib" none /usr/lib && exec "$@"', store, program]), REBUILD);
});

test('a loop deeper in the stack replaces one whose descriptor was closed', async () => {
  const { report } = await profileTarget(await startProgram(compile('successive_loops.c'), []));

  assert.ok(report.stalls.every((stall) => stall.ms < 300), JSON.stringify(report.stalls));
  assert.ok(report.loops[0].turns >= 100);
});

test('an idle poll that a stop signal has interrupted is still idle', async () => {
  const target = await startProgram(compile('idle_poll.c'), []);
  const stopAndContinue = async () => {
    for (const signal of ['SIGSTOP', 'SIGCONT']) await sleep(20).then(() => process.kill(target.pid, signal));
    await sleep(20);
  };
  await stopAndContinue();
  const profiler = await attach(['-p', target.pid]);
  await stopAndContinue();
  await sleep(600);
  target.go();
  await stopAndContinue();
  await sleep(600);
  const report = await profiler.stop();

  assert.ok(report.stalls.every((stall) => stall.ms < 300), JSON.stringify(report.stalls));
  assert.ok(report.loops[0].turns >= 3);
});
