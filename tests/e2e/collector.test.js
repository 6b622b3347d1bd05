// The collector ends when asked to, and the target does not pay for the collector's state.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const {
  Child, LOOPLAT, NODE, assertHas, attach, compile, createTempDirectory, findHotspot, profileScenario, registerCleanup, startProgram,
  startWorkload, test, waitUntil,
} = require('./harness');

const isStopped = (pid) => /^State:\tT/m.test(fs.readFileSync(`/proc/${pid}/status`, 'utf8'));
const listChildren = (pid) => fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g)?.map(Number) ?? [];

// Returns a function that tells whether the target's code has the breakpoint of one pool uprobe.
// Call it before attaching.
function watchBreakpoint(target) {
  const [, hexAddress] = execFileSync('sh', ['-c', 'nm -D "$0" | grep -w uv_async_send', NODE], { encoding: 'utf8' }).match(/^(\w+) T/);
  const memory = fs.openSync(`/proc/${target.pid}/mem`);
  const readCode = () => {
    const code = Buffer.alloc(4);
    fs.readSync(memory, code, 0, code.length, BigInt(`0x${hexAddress}`));
    return code;
  };
  const originalCode = readCode();
  registerCleanup(() => fs.closeSync(memory));
  return () => !readCode().equals(originalCode);
}

// Returns a descriptor on which writes block, and a function that returns what has since been written.
function createFullPipe() {
  const fifo = path.join(createTempDirectory(), 'fifo');
  execFileSync('mkfifo', [fifo]);
  const ownFd = fs.openSync(fifo, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);
  const fd = fs.openSync(fifo, 'w');
  const buffer = Buffer.alloc(1 << 20);
  const repeatUntilBlocked = (transfer) => assert.throws(() => { for (;;) transfer(); }, { code: 'EAGAIN' });
  let text = '';
  repeatUntilBlocked(() => fs.writeSync(ownFd, buffer, 0, 4096));
  registerCleanup(() => [fd, ownFd].forEach((opened) => fs.closeSync(opened)));
  const readText = () => {
    repeatUntilBlocked(() => { text += buffer.toString('utf8', 0, fs.readSync(ownFd, buffer)).replaceAll('\0', ''); });
    return text;
  };
  return { fd, readText };
}

test('with standard error blocked, the capture continues, and -d or SIGTERM ends it', async () => {
  const target = await startWorkload('incident.js endless');
  const hasBreakpoint = watchBreakpoint(target);
  const { fd, readText } = createFullPipe();
  const startCapture = (duration) => new Child(LOOPLAT, ['-p', target.pid, '-d', duration, '-f', 'json'], { stdio: ['ignore', 'pipe', fd] });
  target.go();
  const timed = await startCapture('2s').ended;
  assert.equal(timed.status, 0);
  assert.ok(findHotspot(JSON.parse(timed.stdout), 'renderPage').runs > 5);

  const terminated = startCapture('1h');
  await waitUntil(hasBreakpoint);
  terminated.process.kill('SIGTERM');
  assertHas(await terminated.ended, { status: 0, stdout: /"status"/ });

  const unblocked = startCapture('1h');
  await waitUntil(hasBreakpoint);
  await waitUntil(() => /watching\n[^]*stalled for/.test(readText()));
  unblocked.process.kill('SIGTERM');
  assert.equal((await unblocked.ended).status, 0);
});

test('a report that waits for its reader holds no uprobes, and SIGTERM ends it', async () => {
  const target = await startWorkload('turns.js idle');
  const hasBreakpoint = watchBreakpoint(target);
  const profiler = await attach(['-p', target.pid], { isRecorded: false, stdio: ['ignore', createFullPipe().fd, 'pipe'] });
  assert.ok(hasBreakpoint());
  profiler.process.kill('SIGINT');
  await waitUntil(() => !hasBreakpoint());
  assert.ok(!profiler.hasEnded);
  profiler.process.kill('SIGTERM');
  await once(profiler.process, 'exit');

  assert.equal(profiler.process.signalCode, 'SIGTERM');
});

test('a burst of 3,000 pool tasks drops no events', async () => {
  const { report } = await profileScenario('collector.js burst 3000');

  assert.equal(report.lost.events, 0);
  assert.ok(report.pools[0].tasks > 500);
});

test('SIGINT ends a capture under a flood of records', async () => {
  const targets = await Promise.all([1, 2, 3].map(() => startWorkload('turns.js uniqueStacks')));
  const profiler = await attach(['-p', targets.map(({ pid }) => pid).join(), '--budget', '100us'], { isRecorded: false });
  for (const target of targets) target.go();
  await profiler.waitUntil(() => profiler.stderr.match(/stalled/g)?.length > 1);

  assert.equal((await profiler.stop()).loops.length, 3);
});

test('a debuginfod server that never answers delays neither -d nor SIGINT for long', async () => {
  const program = compile('loops.c', ['-s', '-luv', '-luring']);
  const target = await startProgram(program, ['libuv']);
  const server = net.createServer((socket) => registerCleanup(() => socket.on('error', () => {}).destroy())).listen(0, '127.0.0.1');
  await once(server, 'listening');
  registerCleanup(() => server.close());
  const env = { DEBUGINFOD_URLS: `http://127.0.0.1:${server.address().port}`, DEBUGINFOD_CACHE_PATH: createTempDirectory(), DEBUGINFOD_TIMEOUT: '3600' };
  const startCapture = (duration) => new Child(LOOPLAT, ['-p', target.pid, '--debuginfod', '-d', duration, '-f', 'json'], { env });
  const interrupted = startCapture('1h');
  await once(server, 'connection');
  interrupted.process.kill('SIGINT');
  const timed = startCapture('1s');

  assertHas(await timed.ended, { status: 0, stdout: /a download from debuginfod timed out/ });
  await interrupted.ended;
  assert.match(interrupted.stdout + interrupted.stderr, /timed out|no event loop found/);
});

test('SIGTSTP detaches the uprobes before looplat stops, and SIGCONT attaches them again', async () => {
  const target = await startWorkload('pool.js starveStat');
  const hasBreakpoint = watchBreakpoint(target);
  // The kernel discards SIGTSTP in an orphaned process group, so looplat gets a group below a parent.
  const inOwnGroup = 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], preexec_fn=__import__("os").setpgrp))';
  const parent = await attach(['-p', target.pid], { wrapper: ['python3', '-c', inOwnGroup, 'setpriv', '--pdeathsig', 'KILL'] });
  const [pid] = listChildren(parent.pid);
  assert.ok(hasBreakpoint());
  process.kill(pid, 'SIGTSTP');
  await waitUntil(() => isStopped(pid));
  assert.ok(!hasBreakpoint());
  process.kill(pid, 'SIGCONT');
  await waitUntil(hasBreakpoint);
  target.go();
  await target.message('done');
  process.kill(pid, 'SIGINT');
  const report = await parent.finish();

  assertHas(findHotspot(report, 'hashPassword'), { cause: 'pool-starved' });
  assert.match(report.notes.join(), /looplat was suspended/);
});

for (const [kind, env] of [['one link', {}], ['single probes', { LOOPLAT_SINGLE_PROBES: '1' }]]) {
  test(`under SIGSTOP, the watchdog detaches uprobes that are hit too often: ${kind}`, async () => {
    const target = await startWorkload('collector.js toggledLoad');
    const hasBreakpoint = watchBreakpoint(target);
    const profiler = await attach(['-p', target.pid], { env });
    const [watchdogPid] = listChildren(profiler.pid);
    const readWatchdogStatus = () => fs.readFileSync(`/proc/${watchdogPid}/status`, 'utf8');
    process.kill(-profiler.pid, 'SIGSTOP');
    await waitUntil(() => isStopped(profiler.pid));
    // The watchdog wakes once for each check, and an idle pool keeps its uprobes.
    await waitUntil(() => readWatchdogStatus().match(/^voluntary_ctxt_switches:\t(\d+)/m)[1] > 5);
    assert.ok(hasBreakpoint());
    assert.match(readWatchdogStatus(), /^CapPrm:\t0000008000000000$/m);
    target.go();
    await waitUntil(() => !hasBreakpoint());
    target.go();
    profiler.process.kill('SIGCONT');
    await waitUntil(hasBreakpoint);
    const report = await profiler.stop();

    assertHas(report.pools[0], { probed: true, estimated: true, unfinished_tasks: 0 });
    assert.ok(!fs.existsSync(`/proc/${watchdogPid}`));
  });
}

test('the watchdog and the uprobes end with a killed looplat', async () => {
  const target = await startWorkload('turns.js idle');
  const hasBreakpoint = watchBreakpoint(target);
  const profiler = await attach(['-p', target.pid], { isRecorded: false });
  assert.ok(hasBreakpoint());
  profiler.process.kill('SIGKILL');

  // The watchdog shares looplat's output pipes, so they close only when both have exited.
  await profiler.ended;
  await waitUntil(() => !hasBreakpoint());
});
