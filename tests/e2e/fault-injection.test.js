// Fault injection around a capture, and the minimum capabilities.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const {
  Child, LOOPLAT, NOBODY, NODE, assertExit, assertHas, attach, compile, createTempDirectory, findHotspot, getWorkloadPath, looplat,
  profileScenario, profileTarget, startProgram, startWorkload, test,
} = require('./harness');

const REQUIRED_CAPABILITIES = ['bpf', 'perfmon', 'sys_ptrace', 'dac_read_search'];

// Returns a wrapper that runs a copy of looplat as nobody, with only these capabilities.
function buildCapabilityWrapper(capabilities) {
  const [copy, set] = [path.join(createTempDirectory(), 'looplat'), ['-all', ...capabilities.map((name) => `+${name}`)].join()];
  fs.copyFileSync(LOOPLAT, copy);
  return ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups', `--inh-caps=${set}`, `--ambient-caps=${set}`, 'sh', '-c', 'shift; exec "$0" "$@"', copy];
}

const runAs = ([command, ...rest], ...args) => new Child(command, [...rest, LOOPLAT, ...args]).ended;

test('four capabilities are enough without root, and each is needed', async () => {
  const { top, target } = await profileScenario('multiprocess.js single', { profiler: { wrapper: buildCapabilityWrapper(REQUIRED_CAPABILITIES) } });

  assertHas(top, { function: 'renderPage', runs: 3 });
  for (const missing of REQUIRED_CAPABILITIES) {
    const run = await runAs(buildCapabilityWrapper(REQUIRED_CAPABILITIES.filter((name) => name !== missing)), '-p', target.pid, '-d', 0.1);
    assertExit(run, 1, new RegExp(`needs .*CAP_${missing.toUpperCase()}`));
  }
});

test('after attaching, root keeps only the required capabilities', async () => {
  const profiler = await attach(['-p', (await startWorkload('turns.js idle')).pid, '--no-pool-probes'], { isRecorded: false });
  const status = fs.readFileSync(`/proc/${profiler.pid}/status`, 'utf8');
  const [DAC_READ_SEARCH, SETGID, SETUID, SYS_PTRACE, PERFMON, BPF, CHECKPOINT_RESTORE] = [2n, 6n, 7n, 19n, 38n, 39n, 40n].map((bit) => 1n << bit);

  assert.equal(BigInt(`0x${status.match(/CapPrm:\t(\w+)/)[1]}`) & ~(DAC_READ_SEARCH | SETGID | SETUID | SYS_PTRACE | PERFMON | BPF | CHECKPOINT_RESTORE), 0n);
  assert.match(status, /NoNewPrivs:\t1/);
});

test('doctor lists each check, with the impact and the fix of a failure', async () => {
  const target = await startWorkload('turns.js idle');
  const healthy = await looplat(['doctor', '-p', target.pid]);
  const unprivileged = await runAs(buildCapabilityWrapper([]), 'doctor', '-p', target.pid);

  assertHas(healthy, { status: 0, stdout: /^ok +programs[^]*^ok +uprobes[^]*^ok +runtime +node, V8 \d+[^]*^ok +loop/m });
  assertHas(unprivileged, { status: 1, stdout: /^BROKEN +tracing +lacks CAP_BPF.*\n +lost: everything\n +fix: sudo [^]*^BROKEN +target/m });
});

test('a full ring buffer is counted, and an exit whose event was dropped is detected', async () => {
  const target = await startWorkload('incident.js endless 1');
  const profiler = await attach(['-p', target.pid, '--budget', '100us']);
  profiler.process.kill('SIGSTOP');
  target.go();
  await sleep(3500);
  target.process.kill('SIGKILL');
  await target.ended;
  profiler.process.kill('SIGCONT');
  const report = await profiler.finish();

  assert.ok(report.lost.events > 0 && report.loops[0].turns > 1000, JSON.stringify(report.lost));
  assert.match(report.notes.join(), /events were dropped/);
});

test('more threads than the maps hold are counted, and thread churn leaks no entries', async () => {
  const program = compile('fault_injection.c');
  const overLimit = (await profileTarget(await startProgram('prlimit', ['--nofile=4096', program, 'threads', 1200]))).report;
  const churned = (await profileTarget(await startProgram(program, ['churn', 3000]), [], { isRecorded: false })).report;

  assert.ok(overLimit.lost.threads > 0 && overLimit.loops.length > 1000);
  assert.match(overLimit.notes.join(), /had room for/);
  assertHas(churned.lost, { threads: 0, events: 0 });
  assert.equal(churned.loops.length, 3000);
});

test('a target under seccomp survives its probes', async () => {
  const { top } = await profileScenario('pool.js starveStat', { wrapper: [compile('fault_injection.c'), 'seccomp'] });

  assertHas(top, { function: 'hashPassword', estimated: false });
});

test('two instances on one target agree', async () => {
  const target = await startWorkload('pool.js starveStat');
  const other = await attach(['-p', target.pid]);
  const { top } = await profileTarget(target);

  assertHas(top, { function: 'hashPassword', runs: 24 });
  assertHas((await other.stop()).hotspots[0], { function: 'hashPassword', runs: 24 });
});

test('an unrelated process that reuses a target\'s pid is not profiled', async () => {
  const spin = 'setInterval(function unrelatedWork() { for (const end = Date.now() + 30; Date.now() < end;); }, 5)';
  const script = `
    "$1" "$2" idle <&3 >/dev/null & kept=$!
    "$1" "$2" idle <&3 >/dev/null & dead=$!
    sleep 0.5; "$0" -p $kept,$dead -d 2 -f json & profiler=$!
    sleep 1; kill $dead; wait $dead
    echo $((dead - 1)) >/proc/sys/kernel/ns_last_pid; "$1" -e "$3" >/dev/null &
    echo "reused: $(($! == dead))" >&2; wait $profiler`;
  const run = await new Child('unshare', ['--pid', '--fork', '--mount-proc', 'sh', '-c', `exec 3<&0; ${script}`, LOOPLAT, NODE, getWorkloadPath('turns.js'), spin]).ended;

  assertExit(run, 0, /reused: 1/);
  assertHas(JSON.parse(run.stdout), { status: 'healthy' });
  assert.equal(JSON.parse(run.stdout).loops.length, 2);
  assert.equal(findHotspot(JSON.parse(run.stdout), 'unrelatedWork'), undefined);
});

test('a closed pipe or a full disk is an error with its cause', async () => {
  const { pid } = await startWorkload('turns.js idle');
  const piped = new Child(LOOPLAT, ['-p', pid, '-d', 0.1]);
  piped.process.stdout.destroy();

  assertExit(await piped.ended, 1, /cannot write the report: Broken pipe/);
  for (const format of ['text', 'pprof']) assertExit(await looplat(['-p', pid, '-d', 0.1, '-f', format, '-o', '/dev/full']), 1, /No space left/);
});
