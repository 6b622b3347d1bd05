// Long-running operation, and SIGKILL at arbitrary points.
'use strict';
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { Child, LOOPLAT, NODE, getWorkloadPath } = require('../e2e/harness');
const { createSmallDisk, openStalledConnections, startServe } = require('../e2e/serve-client');
const { quantile, startTarget } = require('./harness');

const SOAK_S = Number(process.env.SOAK_S ?? 1800);
const CYCLES = 200;

// The ids of the BPF objects that a process holds.
function listBpfObjects(pid) {
  const { stdout } = spawnSync('grep', ['-rhsE', '^(prog|map|link)_id:', `/proc/${pid}/fdinfo`], { encoding: 'utf8' });
  return stdout.trim().split('\n').filter(Boolean).map((line) => line.replace(/_id:\s+/, ' '));
}

async function kills() {
  const target = await startTarget('fs-zlib');
  const load = new Child('wrk', ['-t1', '-c8', '-d1h', `http://127.0.0.1:${target.port}/`]);
  const objects = new Set();
  for (let cycle = 0; cycle < CYCLES; cycle++) {
    const profiler = new Child(LOOPLAT, ['-p', target.pid]);
    // From the middle of loading to well after attaching.
    await sleep(4 * cycle);
    listBpfObjects(profiler.pid).forEach((object) => objects.add(object));
    profiler.process.kill('SIGKILL');
    await profiler.ended;
  }
  load.process.kill('SIGINT');
  await Promise.all([load.ended, sleep(2000)]);
  const loaded = ['prog', 'map', 'link'].flatMap((kind) => JSON.parse(execFileSync('bpftool', ['-j', kind])).map(({ id }) => `${kind} ${id}`));
  console.log(`\n${CYCLES} kills: ${load.stdout.match(/\d+ requests/)}; ${load.stdout.match(/Socket errors.*|Non-2xx.*/) ?? 'none failed'};`,
    `${loaded.filter((object) => objects.has(object)).length} of ${objects.size} BPF objects are left`);
}

const SCENARIOS = [['multiprocess.js', 'workers'], ['pool.js', 'healthy'], ['multiprocess.js', 'cluster'], ['causes.js', 'execSync']];
const STALLED_REQUESTS = ['', 'GET /metrics HTTP/1.1\r\nHost:', 'GET /metrics HTTP/1.1\r\nHost: soak\r\n\r\n'];

async function runTarget(name, [file, scenario]) {
  const target = new Child(NODE, [`--title=${name}`, getWorkloadPath(file), scenario]);
  await sleep(2500);
  target.go();
  await target.message('done');
  target.killProcessGroup();
  await sleep(2500);
}

// Scrapes once. A counter that decreases, or an error, counts in `totals`.
async function checkScrape(server, totals) {
  const start = performance.now();
  const metrics = await server.scrape('soak').catch(() => undefined);
  totals.scrapeCount++;
  totals.maxScrapeMs = Math.max(totals.maxScrapeMs, performance.now() - start);
  if (metrics?.has('looplat_data_age_seconds')) {
    totals.decreaseCount += [...metrics].filter(([name, value]) => /_(total|bucket|count|sum){/.test(name) && value < totals.metrics.get(name)).length;
    totals.agesS.push(metrics.get('looplat_data_age_seconds'));
    totals.metrics = metrics;
  } else {
    totals.lostCount++;
  }
  await sleep(900);
}

// Targets start and exit, the disk is full for one minute in three, and 100 clients stall at a time.
async function soak() {
  const name = `soak-${process.pid}`;
  const disk = await createSmallDisk('2M');
  const server = await startServe(['--name', name, '--record-on', '35ms', '--record-dir', disk.directory, '--max-size', '1M']);
  const totals = { scrapeCount: 0, lostCount: 0, decreaseCount: 0, maxScrapeMs: 0, agesS: [], metrics: new Map() };
  const start = performance.now();
  const getElapsedS = () => (performance.now() - start) / 1000;
  let targetCount = 0;
  const repeatUntilEnd = async (step) => {
    for (let index = 0; getElapsedS() < SOAK_S; index++) await step(index);
  };
  const columns = ['minute', 'targets', 'resident MB', 'anonymous MB', 'descriptors', 'series', 'saved', 'write failures'];
  const printRow = () => {
    const status = fs.readFileSync(`/proc/${server.pid}/status`, 'utf8');
    const readMb = (field) => (status.match(`${field}:\\s+(\\d+)`)[1] / 1024).toFixed(1);
    const row = [
      Math.round(getElapsedS() / 60), targetCount, readMb('VmRSS'), readMb('RssAnon'), fs.readdirSync(`/proc/${server.pid}/fd`).length, totals.metrics.size,
      totals.metrics.get('looplat_recordings_saved_total{}'), totals.metrics.get('looplat_recording_failures_total{}'),
    ];
    console.log(row.map((cell, index) => String(cell).padStart(columns[index].length)).join('  '));
  };

  console.log(`\n${columns.join('  ')}`);
  await Promise.all([
    repeatUntilEnd(() => runTarget(name, SCENARIOS[targetCount++ % SCENARIOS.length])),
    repeatUntilEnd(() => checkScrape(server, totals)),
    repeatUntilEnd(() => sleep(60_000).then(disk.fill).then(() => sleep(60_000)).then(disk.empty).then(() => sleep(60_000))),
    repeatUntilEnd(async (index) => {
      const sockets = await openStalledConnections(server.port, 100, STALLED_REQUESTS[index % STALLED_REQUESTS.length]);
      await sleep(10_000);
      for (const socket of sockets) socket.destroy();
    }),
    repeatUntilEnd(() => sleep(SOAK_S * 100).then(printRow)),
  ]);
  await server.stop();
  console.log(`${totals.lostCount} of ${totals.scrapeCount} scrapes lost, the slowest took ${totals.maxScrapeMs.toFixed(0)} ms;`,
    `data age p99 ${quantile(totals.agesS, 0.99)} s, maximum ${quantile(totals.agesS, 1)} s; ${totals.decreaseCount} counters decreased;`,
    `${totals.metrics.get('looplat_dropped_events_total{}')} events dropped`);
}

module.exports = { kills, soak };
