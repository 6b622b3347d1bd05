// What attaching, detaching and a stopped looplat cost the target.
'use strict';
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { LOOPLAT, NODE } = require('../e2e/harness');
const { ROUNDS, formatQuartiles, quantile, sendCommand, spawnOnCore } = require('./harness');

async function startProfiler(target) {
  const profiler = spawnOnCore(1, LOOPLAT, '-p', target.pid, '-d', '1h');
  await profiler.waitUntil(() => profiler.stderr.includes('watching'));
  return profiler;
}

async function stopProfiler(profiler) {
  profiler.process.kill('SIGINT');
  await profiler.ended;
}

// The target has core 0, and looplat has core 1.
async function attachDelay() {
  const target = spawnOnCore(0, NODE, '--max-semi-space-size=1', path.join(__dirname, 'attach_target.js'));
  const phases = { 'nothing attached': [], attaching: [], detaching: [] };
  const forkRates = { 'nothing attached': [], attached: [] };
  const measureTurns = async (phase, action) => {
    await sendCommand(target, '');
    const [result] = await Promise.all([action(), sleep(400)]);
    phases[phase].push(await sendCommand(target, ''));
    return result;
  };
  await target.message('ready');
  await sleep(1000);
  for (let round = 0; round < ROUNDS; round++) {
    await measureTurns('nothing attached', () => {});
    const profiler = await measureTurns('attaching', () => startProfiler(target));
    forkRates.attached.push((await sendCommand(target, 'forks')).forksPerS);
    await measureTurns('detaching', () => stopProfiler(profiler));
    forkRates['nothing attached'].push((await sendCommand(target, 'forks')).forksPerS);
  }
  for (const [phase, rounds] of Object.entries(phases)) {
    const format = (field) => {
      const valuesUs = rounds.map((round) => 1000 * round[field]);
      return `${formatQuartiles(valuesUs, ' µs', 0)}, worst ${quantile(valuesUs, 1).toFixed(0)}`;
    };
    console.log(`\nTurns, ${phase}:\n  p99 ${format('p99Ms')}\n  maximum ${format('maxMs')}\n  maximum without waits for a CPU ${format('maxOwnMs')}`);
  }
  for (const [phase, rates] of Object.entries(forkRates)) console.log(`Forks, ${phase}: ${formatQuartiles(rates, ' a second', 0)}`);
}

// The pool's task rate in consecutive half seconds, of which the first starts with the signal.
async function stoppedCost() {
  const target = spawnOnCore(0, NODE, path.join(__dirname, '../workloads/collector.js'), 'timedLoad');
  const measureRates = async () => (await sendCommand(target, '')).rates.join(', ');
  await target.message('ready');
  await measureRates();
  console.log(`\nfs.stat calls a second, nothing attached: ${await measureRates()}`);
  const profiler = await startProfiler(target);
  profiler.process.kill('SIGSTOP');
  console.log(`After SIGSTOP: ${await measureRates()}`);
}

module.exports = { attachDelay, stoppedCost };
