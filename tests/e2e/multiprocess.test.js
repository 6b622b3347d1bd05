'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { createCgroup } = require('./cgroups');
const {
  Child, NODE, assertFunctionsToFix, assertHas, assertNear, attach, createTempDirectory, findHotspot, getWorkloadPath, looplat,
  profileScenario, profileTarget, record, startWorkload, sum, test,
} = require('./harness');

const RENDER = { function: 'renderPage', cause: 'cpu', file: getWorkloadPath('multiprocess.js') };

test('each worker has its own row, also one started during the capture', async () => {
  const { report } = await profileScenario('multiprocess.js workers');

  assert.deepEqual(report.loops.map((loop) => loop.worker).sort(), [false, true, true]);
  assertHas(findHotspot(report, 'renderPage'), { ...RENDER, runs: 6, verdict: 'slice', reason: /already runs in a worker/ });
  assertHas(report.rule, { worker_start_source: 'seen' });
  assert.ok(report.rule.worker_start_ms > 3 && report.rule.worker_start_ms < 1000);
});

test('advice distinguishes long-lived workers from a worker per request', async () => {
  const args = ['--worker-start', '20ms'];

  assertHas(findHotspot((await profileScenario('multiprocess.js workers', { args })).report, 'buildIndex'), { advice: /2 standing workers/ });
  // Constructing a Worker takes about the default budget.
  const { report } = await profileScenario('multiprocess.js throwaway', { args: [...args, '--budget', '50ms'] });
  assertHas(findHotspot(report, 'buildIndex'), { advice: /started and ended [34] workers.*keep a pool/ });
  assertFunctionsToFix(report, ['buildIndex'], { overBudgetOnly: true });
});

test('a worker that is parked until its next job is idle', async () => {
  assertHas((await profileScenario('multiprocess.js parked')).report, { status: 'healthy', stalls: [] });
});

test('hotspots merge across a cluster, with a share for each process', async () => {
  const { report } = await profileScenario('multiprocess.js cluster');
  const hotspot = findHotspot(report, 'renderPage');

  assert.equal(new Set(report.loops.map((loop) => loop.pid)).size, 4);
  assertHas(hotspot, { ...RENDER, runs: 9 });
  assert.deepEqual(hotspot.processes.map((share) => share.runs), [3, 3, 3]);
});

test('the first line gives the share of the loop with the most stall time', async () => {
  const { file, report } = await record('multiprocess.js workers');
  const { stdout } = await looplat(['report', file]);
  const stalledMs = report.loops.map(({ tid }) => sum(report.stalls.filter((stall) => stall.tid === tid).map((stall) => stall.ms)));

  assertNear(Number(stdout.match(/^.* one loop held (\d+)% of the time\n/)[1]), 100 * Math.max(...stalledMs) / report.duration_ms, 0, 1);
}, { isBuildIndependent: true });

test('a shell wrapper is followed through a later fork and exec', async () => {
  const script = 'read line; sh -c \'exec "$0" "$@"\' "$0" "$1" single; true';
  const shell = new Child('sh', ['-c', script, NODE, getWorkloadPath('multiprocess.js')]);
  const profiler = await attach(['-p', shell.pid]);
  shell.go();
  await shell.message('ready');
  shell.go();
  await shell.message('done');

  assertHas(findHotspot(await profiler.stop(), 'renderPage'), { ...RENDER, runs: 3 });
}, { isBuildIndependent: true });

test('npm start', async () => {
  const cwd = createTempDirectory();
  fs.writeFileSync(path.join(cwd, 'package.json'), JSON.stringify({ scripts: { start: `${NODE} ${getWorkloadPath('multiprocess.js')} single` } }));
  const npm = new Child('npm', ['start', '--no-update-notifier'], { cwd });
  await npm.message('ready');

  assertHas((await profileTarget(npm)).top, RENDER);
}, { isBuildIndependent: true });

async function assertSelects(targets, args) {
  const unrelated = await startWorkload('multiprocess.js single');
  const profiler = await attach(args);
  for (const target of [...targets, unrelated]) {
    target.go();
    await target.message('done');
  }
  const { processes } = findHotspot(await profiler.stop(), 'renderPage');

  assert.deepEqual(processes.map((share) => share.pid).sort(), targets.map((target) => target.pid).sort());
}

test('several pids, a name or a cgroup', async () => {
  const cgroup = createCgroup();
  const name = `loop-${process.pid}`;
  const startTwo = (flags) => Promise.all([0, 1].map(() => startWorkload('multiprocess.js single', { flags })));

  const listed = await startTwo();
  await assertSelects(listed, ['-p', `${listed[0].pid}, ${listed[1].pid}`]);
  await assertSelects(await startTwo([`--title=${name}`]), ['--name', name]);
  const members = await startTwo();
  for (const member of members) cgroup.add(member.pid);
  await assertSelects(members, ['--cgroup', cgroup.directory]);
}, { isBuildIndependent: true });

// The program's files exist only inside the container's own mounts.
function startContainer() {
  const mountPoint = createTempDirectory();
  const script = `mount -t tmpfs tmpfs "$0" && cp "$2" "$(dirname "$2")/scenario_runner.js" "$0" && exec "$1" "$0/multiprocess.js" "$3"`;
  return startWorkload('multiprocess.js single', { wrapper: ['unshare', '--pid', '--fork', '--mount', '--mount-proc', 'sh', '-c', script, mountPoint] });
}

test('from the host into another PID and mount namespace', async () => {
  const { report, top, target } = await profileTarget(await startContainer());

  assert.equal(target.messages[0].pid, 1);
  assertHas(top, { function: 'renderPage', file: /looplat-test-.*\/multiprocess\.js$/ });
  assert.ok(report.loops[0].pid > target.pid);
}, { isBuildIndependent: true });

test('from a sidecar that shares only the PID namespace', async () => {
  const container = await startContainer();
  const wrapper = ['nsenter', `--pid=/proc/${container.pid}/ns/pid_for_children`, 'unshare', '--mount', '--mount-proc'];
  const profiler = await attach(['-p', 1], { wrapper });
  container.go();
  await container.message('done');
  process.kill(-profiler.pid, 'SIGINT');
  await profiler.ended;
  const report = JSON.parse(profiler.stdout);

  assertHas(report.loops[0], { pid: 1, tid: 1 });
  assertHas(report.hotspots[0], { function: 'renderPage', runs: 3 });
}, { isBuildIndependent: true });

// Returns the number of processes for which the host-wide hooks of looplat `pid` do a map lookup.
function countFilteredProcesses(pid) {
  const runBpftool = (...args) => JSON.parse(execFileSync('bpftool', ['--json', 'map', ...args], { maxBuffer: 2 ** 24 }));
  const descriptions = fs.readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8');
    } catch {
      return []; // closed since the listing
    }
  });
  const ids = descriptions.flatMap((text) => text.match(/(?<=^map_id:\s+)\d+/m) ?? []);
  const id = ids.find((candidate) => runBpftool('show', 'id', candidate).name.endsWith('.bss'));
  const variables = Object.assign({}, ...runBpftool('dump', 'id', id)[0].formatted.value['.bss']);
  return sum(variables.pid_filter);
}

test('a child that has exited leaves the PID filter', async () => {
  const target = await startWorkload('multiprocess.js shortChildren');
  const profiler = await attach(['-p', target.pid]);
  target.go();
  await target.message('done');

  assert.equal(countFilteredProcesses(profiler.pid), 1);
}, { isBuildIndependent: true });
