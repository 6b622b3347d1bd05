// Boots Debian's kernels under emulation, and profiles Node.js in each. Emulated timings are not valid,
// so these check names and counts.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { assertHas, createTempDirectory, findLineNumber, getWorkloadPath, test } = require('../e2e/harness');
const { bootGuest, fetchDebianKernel, fetchMuslSysroot, runScript } = require('./vm');

const TEST_OPTIONS = { timeoutMs: 900_000 };
const HOT_FUNCTIONS = /^(mixBits|sumRange)$/;
const NODE_BUILDS = { amd64: 'official-22', arm64: 'arm64-22' };

// Each line of `plan` calls a function of ./init. Returns the console's output, and a report for each line.
async function runPlan(architecture, version, plan, { extraFiles, parameters = '' } = {}) {
  const files = {
    init: path.join(__dirname, 'init'), plan: path.join(createTempDirectory(), 'plan'), 'bin/node': runScript('runtimes', NODE_BUILDS[architecture]), ...extraFiles,
  };
  fs.writeFileSync(files.plan, `${plan.join('\n')}\n`);
  const kernel = fetchDebianKernel(architecture, version);
  const output = await bootGuest({ architecture, kernel, files, parameters: `loglevel=1 ${parameters}`, logName: `${version}-${architecture}` });
  const reports = output.match(/(?<=^report \S+: ){.*/gm) ?? [];

  assert.equal(reports.length, plan.length, output.replace(/^report \S+: {.*/gm, ''));
  assert.match(output, new RegExp(`doctor: ok +kernel +${version}\\.`));
  assert.match(output, /doctor: ok +clock/);
  return { output, reports: reports.map((report) => JSON.parse(report)) };
}

// Builds vm_native.c for arm64, with musl and with signed return addresses. Returns the guest's files.
function buildNativeWorkload() {
  const root = fetchMuslSysroot();
  const libc = `${root}/lib/aarch64-linux-musl/libc.so`;
  const libuv = fs.realpathSync(`${root}/usr/lib/aarch64-linux-gnu/libuv.so.1`);
  const compile = (source, ...flags) => {
    const output = path.join(createTempDirectory(), 'output');
    execFileSync('clang', [
      '--target=aarch64-linux-musl', '-O2', '-g', '-mbranch-protection=pac-ret', '-fno-builtin', '-fPIC', '-fuse-ld=lld', '-nostdlib', '-nostdinc',
      `-isystem${root}/usr/include/aarch64-linux-musl`, `-isystem${root}/usr/include`, `-L${path.dirname(libc)}`,
      getWorkloadPath(source), ...flags, '-lc', '-o', output,
    ]);
    return output;
  };

  return {
    'bin/vm_native': compile('vm_native.c', `${root}/usr/lib/aarch64-linux-musl/Scrt1.o`, libuv, '-Wl,-rpath,/musl,--allow-shlib-undefined'),
    'lib/ld-musl-aarch64.so.1': libc,
    'musl/libuv.so.1': libuv,
    // libuv depends on glibc's dynamic linker, so musl loads this in its place.
    'musl/ld-linux-aarch64.so.1': compile('glibc_symbols.c', '-shared'),
  };
}

// Under emulation any function can stall, and so have several hotspots in any order.
function findHotspotWith(report, fields) {
  const matches = (hotspot) => Object.entries(fields).every(([field, value]) => hotspot[field] === value);
  return report.hotspots.find(matches) ?? assert.fail(`no hotspot has ${JSON.stringify(fields)}: ${JSON.stringify(report.hotspots)}`);
}

function assertHotLineIsReported(report) {
  const { stack } = report.hotspots.find((hotspot) => HOT_FUNCTIONS.test(hotspot.function)) ?? assert.fail(JSON.stringify(report));

  assertHas(stack.find((frame) => frame.function === 'sumRange'), { line: findLineNumber('vm_smoke.js', 'calling line') });
}

function assertRequestIsNamed({ hotspots }) {
  const hotspot = hotspots.find(({ function: name }) => HOT_FUNCTIONS.test(name)) ?? assert.fail(JSON.stringify(hotspots));

  assertHas(hotspot.requests[0], { method: 'GET', route: '/orders/:id' });
  assertHas(hotspot.async_stack[0], { function: 'listOrders', line: findLineNumber('vm_smoke.js', 'await queryOrders') });
}

function assertPoolHotspot(report) {
  assertHas(findHotspotWith(report, { function: 'hashPassword', where: 'pool' }), { cause: 'pool-starved', detail: 'pbkdf2', runs: 4 });
}

// The handle that ends a task is at another offset in uv_loop_t than on x86-64.
function assertPoolIsIdle(report) {
  assert.notEqual(report.status, 'pool-starved');
  assertHas(report.pools[0].kinds.find(({ kind }) => kind === 'fs.stat'), { tasks: 8 });
  assertHas(report.pools[0], { unfinished_tasks: 0 });
  assert.ok(report.pools[0].full_ms < 1000, `the pool was full for ${report.pools[0].full_ms} ms`);
}

function assertStopIsExcluded({ loops: [loop] }) {
  assert.ok(loop.stopped_ms > 1900, JSON.stringify(loop));
}

function assertSiblingIsIgnored(output, report) {
  const [siblingPid, targetPid] = [/^NSpid:\s+(\d+)\s+1\s/m, /^target: (\d+)/m].map((pattern) => Number(output.match(pattern)[1]));

  assert.equal(siblingPid - targetPid, 32768);
  assertHas(report.loops[0], { pid: 1, runtime: 'node' });
  assertHotLineIsReported(report);
}

function assertNativeStallsAreNamed(report) {
  const hotspot = findHotspotWith(report, { function: 'format_rows', cause: 'cpu' });

  assertHas(hotspot, { runs: 4 });
  assert.deepEqual(hotspot.stack.map((frame) => frame.function).filter((name) => /^(on_timer|uv_run|main)$/.test(name)), ['on_timer', 'uv_run', 'main']);
}

const HOOKS = ['fentry', 'kprobe', 'tracepoint', 'raw'];
const X86_64_PLAN = [...['request', 'pool', 'sleep', 'throttled'].map((scenario) => `profile_node ${scenario}`), ...HOOKS.map((hook) => `profile_node spin --hook ${hook}`)];

function assertX86Reports([request, pool, sleep, throttled, ...byHook]) {
  assert.deepEqual([pool, ...byHook].map((report) => report.capture.hook), ['fentry', ...HOOKS]);
  assertHas(throttled.hotspots[0], { cause: 'throttled', detail: /^quota 20%/ });
  byHook.forEach(assertHotLineIsReported);
  assertRequestIsNamed(request);
  assertPoolHotspot(pool);
  assertHas(findHotspotWith(sleep, { function: 'runCommand', cause: 'child-process' }), { detail: 'child_process.execSync: sleep' });
}

test('Linux 6.1 on x86-64, with the cgroup v1 freezer and a sibling PID namespace', async () => {
  const { output, reports: [frozen, sidecar, ...reports] } = await runPlan('amd64', '6.1', ['profile_frozen', 'profile_from_sidecar', ...X86_64_PLAN]);

  assertX86Reports(reports);
  assertStopIsExcluded(frozen);
  assertSiblingIsIgnored(output, sidecar);
}, TEST_OPTIONS);

test('Linux 6.12 on x86-64, and with four capabilities under perf_event_paranoid=3', async () => {
  const { reports: [unprivileged, ...reports] } = await runPlan('amd64', '6.12', ['profile_with_four_capabilities', ...X86_64_PLAN]);

  assertX86Reports(reports);
  assertHas(unprivileged.capture, { hook: 'raw' });
  assert.match(unprivileged.notes.join(), /sample clock/);
  assertHotLineIsReported(unprivileged);
}, TEST_OPTIONS);

test('Linux 6.12 on arm64, with pointer authentication, nohz_full and musl', async () => {
  const plan = ['profile_native', 'profile_native_hang', ...['request', 'pool', 'idlePool', 'sleep', 'spin --hook kprobe'].map((scenario) => `profile_node ${scenario}`)];
  const options = { extraFiles: buildNativeWorkload(), parameters: 'nohz_full=1' };
  const { output, reports: [native, hang, request, pool, idlePool, sleep, spin] } = await runPlan('arm64', '6.12', plan, options);

  assert.match(output, /^Features.* paca/m);
  assertNativeStallsAreNamed(native);
  findHotspotWith(hang, { function: 'format_rows', cause: 'cpu' });
  assertHas(native.pools[0], { threads: 4, unfinished_tasks: 0 });
  assert.ok(native.pools[0].utilization < 0.2, JSON.stringify(native.pools));
  assertHas(spin.capture, { hook: 'kprobe' });
  assertHotLineIsReported(spin);
  assertRequestIsNamed(request);
  assertPoolIsIdle(idlePool);
  assertPoolHotspot(pool);
  findHotspotWith(sleep, { function: 'runCommand', cause: 'child-process' });
}, TEST_OPTIONS);
