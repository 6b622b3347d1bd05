// looplat's own time and memory, from one idle process to many busy ones.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { withPage } = require('../e2e/browser');
const { Child, LOOPLAT, NODE, attach, createTempDirectory, startProgram, sum } = require('../e2e/harness');
const { ROUNDS, formatQuartiles, getToolPath, readCpuNs, readMemoryMb, startTarget } = require('./harness');

const STORM_S = Number(process.env.STORM_S ?? 600);

async function latency() {
  const target = await startProgram(NODE, [path.join(__dirname, 'target_server.js'), 'ticking']);
  const [starts, ends] = [[], []];
  while (starts.length < ROUNDS) {
    let start = performance.now();
    const profiler = await attach(['-p', target.pid], { format: [] });
    starts.push(performance.now() - start);
    await sleep(500);
    start = performance.now();
    profiler.process.kill('SIGINT');
    await profiler.waitUntil(() => profiler.stdout.includes('looplat used'));
    ends.push(performance.now() - start);
    await profiler.ended;
  }
  console.log(`\ncommand start to watching ${formatQuartiles(starts, ' ms', 0)}\nend of capture to report  ${formatQuartiles(ends, ' ms', 0)}`);
}

async function idle() {
  const target = await startTarget('idle');
  const readTimerInterrupts = () => sum(fs.readFileSync('/proc/interrupts', 'utf8').match(/LOC:([\d ]+)/)[1].trim().split(/ +/).map(Number));
  const measureRate = async (read) => {
    const before = read();
    await sleep(10_000);
    return (read() - before) / 10;
  };
  const without = await measureRate(readTimerInterrupts);
  const profiler = await attach(['-p', target.pid]);
  await sleep(1000);
  const [during, collectorNs, targetNs] = await Promise.all([readTimerInterrupts, () => readCpuNs(profiler.pid), () => readCpuNs(target.pid)].map(measureRate));
  console.log(`\nidle target: collector ${(collectorNs / 1e7).toFixed(3)}% of a core, target ${(targetNs / 1e7).toFixed(3)}%;`,
    `the machine's timer interrupts ${without}/s without, ${during}/s with`);
}

async function memory() {
  const target = await startTarget('stalled');
  const profiler = await attach(['-p', target.pid]);
  const readings = [];
  while (readings.length < 10) readings.push(await sleep(STORM_S * 100).then(() => readMemoryMb(profiler.pid)));
  console.log(`\nmemory over ${STORM_S} s and ${(await profiler.stop()).stall_count} stalls, MB: ${readings.join(' ')}`);
}

async function printScale(title, targets, seconds) {
  const start = performance.now();
  const profiler = await attach(['-p', targets.map(({ pid }) => pid).join()]);
  const startMs = performance.now() - start;
  await sleep(seconds * 1000);
  const mb = readMemoryMb(profiler.pid);
  const { loops, lost, capture, duration_ms: ms } = await profiler.stop();
  console.log(`${title.padEnd(17)} ${loops.length} loops; start ${startMs.toFixed(0)} ms; ${(100 * capture.cpu_ms / ms).toFixed(2)}% of a core; ${mb} MB;`,
    `lost ${lost.events} events, ${lost.threads} threads; ${lost.unnamed_frames} of ${capture.script_frames} frames unnamed`);
  for (const target of targets) target.process.kill('SIGKILL');
}

async function scale() {
  console.log();
  for (const count of [8, 64]) {
    const targets = [];
    while (targets.length < count) targets.push(await startProgram(NODE, [path.join(__dirname, 'target_server.js'), 'ticking']));
    await printScale(`${count} processes`, targets, 10);
  }
  for (const count of [125, 1000]) await printScale(`${count} threads`, [await startTarget('threads', count)], 10);
  for (const count of [6250, 50_000]) await printScale(`${count} functions`, [await startTarget('functions', count)], 20);
}

async function reports() {
  const [recording, page] = ['big.looplat', 'big.html'].map((name) => path.join(createTempDirectory(), name));
  console.log();
  for (const samples of [1e4, 1e6, 1e7]) {
    await new Child(getToolPath('make_recording'), [samples, recording]).ended;
    console.log(`${samples.toLocaleString('en')} samples, ${(fs.statSync(recording).size / 2 ** 20).toFixed(1)} MB`);
    for (const format of samples > 1e6 ? ['text', 'html'] : ['text', 'json', 'pprof', 'folded', 'trace', 'cpuprofile', 'html']) {
      const run = await new Child('time', ['-f', '%e %M', LOOPLAT, 'report', recording, '-f', format, '-o', page]).ended;
      const [seconds, kb] = run.stderr.split(' ');
      console.log(`  ${format.padEnd(11)}${seconds} s, ${(kb / 1024).toFixed(0)} MB`);
    }
    console.log(`  the page opens in ${await withPage(page, (_, ms) => ms.toFixed(0))} ms`);
  }
}

module.exports = { latency, idle, scale, reports, memory };
