'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { gunzipSync } = require('node:zlib');
const { createCgroup } = require('./cgroups');
const {
  Child, NODE, assertExit, assertHas, assertNear, createTempDirectory, findHotspot, looplat, runJson, startWorkload, sum, test, waitUntil,
} = require('./harness');
const { startServe } = require('./serve-client');

const serve = (...args) => startServe(['--window', '1s', ...args]);
const sumSeries = (metrics, pattern) => sum([...metrics].filter(([name]) => pattern.test(name)).map(([, value]) => value));

async function runToCompletion(target) {
  target.go();
  await target.message('done');
  return target;
}

test('counters start at 0, and count each stall and task once, long before the window ends', async () => {
  const [target, poolTarget] = [await startWorkload('multiprocess.js single'), await startWorkload('pool.js starveStat')];
  const [server, poolServer] = [await startServe(['-p', target.pid, '--window', '1h']), await startServe(['-p', poolTarget.pid, '--window', '2s'])];
  await server.waitForMatch(/^looplat_loops{.*} 1$/m);
  const initial = [...await server.scrape('first')].filter(([name]) => name.startsWith('looplat_stall_seconds_total'));
  await server.scrape('second');
  await runToCompletion(target);
  const measuredS = sum(target.measuredDurationsMs) / 1000;
  await waitUntil(async () => sumSeries(await server.scrape(), /^looplat_turn_seconds_sum/) > 0.9 * measuredS);
  await runToCompletion(poolTarget);
  await poolServer.waitForMatch(/^looplat_pool_run_seconds_count{.*} 27$/m);
  await poolServer.waitForMatch(/^looplat_hotspot_seconds_total{.*cause="pool-starved",function="hashPassword".*} \d\S/m);

  for (const cause of ['cpu', 'regex', 'sync-io', 'gc', 'throttled']) assert.equal(initial.find(([name]) => name.includes(`cause="${cause}"`))[1], 0);
  await waitUntil(async () => sumSeries(await server.scrape(), /^looplat_stall_seconds_total/) > 0.9 * measuredS);
  assertNear(sumSeries(await server.scrape(), /^looplat_stall_seconds_total.*cause="cpu"/), measuredS, 0.1);
  for (const client of ['first', 'second']) {
    assert.equal(sumSeries(await server.scrape(client), /function="renderPage"/), 0);
    assert.ok(sumSeries(await server.scrape(client), /function="renderPage".*verdict="slice"/) > 0.05);
  }
});

const isOpenedBy = (pid, file) => execFileSync('find', [`/proc/${pid}/fd`, '-ignore_readdir_race', '-lname', file]).length > 0;

// A program that serve finds later, and two that a followed shell starts.
const HANGS_AT_START = [['for (;;);', false], ['require("fs").readFileSync(0)', true], ['import("data:text/javascript,for(;;);")', true]];

test('the hang gauge covers a process that never finishes starting', async () => {
  const cgroup = createCgroup();
  const server = await serve('--cgroup', cgroup.directory);
  const waitForGauge = (pattern) => server.waitForMatch(new RegExp(`^looplat_ongoing_stall_seconds{.*} ${pattern}`, 'm'));
  for (const [source, isFollowedFromExec] of HANGS_AT_START) {
    const target = new Child('sh', ['-c', isFollowedFromExec ? 'read -r line; "$0" -e "$1"' : 'exec "$0" -e "$1"', NODE, source]);
    cgroup.add(target.pid);
    if (isFollowedFromExec) {
      await waitUntil(() => isOpenedBy(server.pid, `/proc/${target.pid}/mem`));
      target.go();
    }
    await waitForGauge('[1-9]').catch(() => assert.fail(`no hang for ${source}`));
    target.killProcessGroup();
    await waitForGauge('0$');
  }
});

test('from a cgroup namespace, as in a pod, labels are the paths on the host', async () => {
  const [ownCgroup, targetCgroup] = [createCgroup(), createCgroup()];
  const target = await startWorkload('turns.js idle');
  targetCgroup.add(target.pid);
  const inPod = ['sh', '-c', 'echo $$ >"$0/cgroup.procs" && exec unshare --cgroup "$@"', ownCgroup.directory];
  const readLabel = async (wrapper) => (await (await startServe(['-p', target.pid], { wrapper })).waitForMatch(/^looplat_loops{cgroup="([^"]*)"/m))[1];
  const hostLabel = await readLabel([]);

  assert.ok(hostLabel.endsWith(`/${path.basename(targetCgroup.directory)}`));
  assert.equal(await readLabel(inPod), hostLabel);
  assert.equal(await readLabel([...inPod, 'setpriv', '--bounding-set=-sys_admin']), `/${path.basename(targetCgroup.directory)}`);
});

test('metrics pass promtool even with a hostile name, and recent stalls are pprof', async () => {
  const target = await startWorkload('symbolization.js hostile');
  const server = await serve('-p', target.pid);
  const profile = path.join(createTempDirectory(), 'stalls.pb.gz');
  await runToCompletion(target);
  await waitUntil(async () => {
    fs.writeFileSync(profile, Buffer.from(await (await server.get('/pprof')).arrayBuffer()));
    return gunzipSync(fs.readFileSync(profile)).includes('onerror');
  });
  const { input } = await server.waitForMatch(/onerror/);

  assert.equal(execFileSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' }), '');
  assert.match(execFileSync('go', ['tool', 'pprof', '-raw', profile], { encoding: 'utf8', stdio: 'pipe' }), /onerror/);
  assert.equal((await server.get('/other')).status, 404);
  assertExit(await looplat(['serve', '-p', target.pid, '--listen', server.address]), 1, /cannot listen on .*in use/);
  assertExit(await looplat(['serve', '-p', target.pid, '--listen', 'here']), 1, /not an address and a port/);
});

test('serve tracks processes that start and exit, and a hang shows while it lasts', async () => {
  const cgroup = createCgroup();
  const server = await serve('--cgroup', cgroup.directory);
  const loops = (count) => server.waitForMatch(new RegExp(`^looplat_loops{cgroup=".*${path.basename(cgroup.directory)}",program="node"} ${count}$`, 'm'));

  for (let round = 0; round < 2; round++) {
    const target = await startWorkload('hangs.js later');
    cgroup.add(target.pid);
    await loops(1);
    target.go();
    await server.waitForMatch(/^looplat_ongoing_stall_seconds.* [1-9]/m);
    target.process.kill('SIGKILL');
    await loops(0);
  }
  assert.equal((await server.waitForMatch(/spinForever/g)).length, 1);
  await server.stop();
});

test('--record-on saves the interval around a long stall, within --max-size', async () => {
  const directory = createTempDirectory();
  const old = ['stall-20200101T000000Z.looplat', 'stall-20200102T000000Z.looplat', 'notes.txt'];
  for (const name of old) fs.writeFileSync(path.join(directory, name), Buffer.alloc(100 << 10));
  const target = await startWorkload('multiprocess.js single');
  const server = await serve('-p', target.pid, '--record-on', '30ms', '--record-dir', directory, '--max-size', '256K');
  await runToCompletion(target);
  const [, saved] = await server.waitUntil(() => server.stderr.match(/saved (.*)\n/));
  await server.stop();
  const report = await runJson('report', saved);

  assertHas(findHotspot(report, 'renderPage'), { runs: 3 });
  assert.deepEqual(report.notes, []);
  assert.deepEqual(fs.readdirSync(directory).sort(), ['notes.txt', 'recent.looplat', old[1], path.basename(saved)]);
  assertHas(findHotspot(await runJson('report', path.join(directory, 'recent.looplat')), 'renderPage'), { runs: 3 });
});

test('serve restarts the capture when its stack table is full, and keeps its counters and its remaining pids', async () => {
  // Each process has its own sample rate limit, so several fill the table sooner.
  const targets = await Promise.all(Array.from({ length: 8 }, () => startWorkload('turns.js uniqueStacks')));
  const exiting = await startWorkload('turns.js idle');
  const server = await serve('-p', [exiting, ...targets].map(({ pid }) => pid).join());
  exiting.process.kill('SIGKILL');
  const readStalledSeconds = async () => Number((await server.waitForMatch(/^looplat_stall_seconds_total{.*cause="cpu".*} (.*)$/m))[1]);
  for (const target of targets) target.go();
  await server.waitUntil(() => server.stderr.match(/watching/g).length > 1);
  const before = await readStalledSeconds();

  assert.ok(before > 1);
  await waitUntil(async () => await readStalledSeconds() > before + 1);
});
