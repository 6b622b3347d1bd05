// Stresses looplat in kernels that check their locking, and fails on any report from the kernel.
// scripts/lockdep runs this file, and passes the kernel versions in KERNEL_VERSIONS.
'use strict';
const assert = require('node:assert/strict');
const path = require('node:path');
const { compile, test } = require('../e2e/harness');
const { bootGuest, runScript } = require('./vm');

const BOOT_MODES = { preemptible: 'preempt=full', tickless: 'preempt=none nohz_full=1' };
const CAPTURE_NAMES = [
  'default', 'fentry', 'tracepoint', 'raw', 'callbacks', 'single-probes', 'second', 'first', 'throttled', 'after-kills', 'hotplug',
  'spinning', 'churn',
];
const KERNEL_REPORT = /\[ *\d+\.\d+\] .*(WARNING:|BUG:|Oops|Kernel panic|LOCKUP|detected .*stall|INFO: task|Call Trace).*/;
const TICK_HZ = 250;
const MAX_CLOCK_HZ = 4000;
// For the timers of other threads, and the 10 ms resolution of the uptime.
const SLACK_HZ = 250;

// Returns the highest rate of timer interrupts on any CPU, per second.
function getInterruptRate(output, name) {
  const values = output.match(new RegExp(`^interrupts ${name}: (.*)`, 'm'))[1].split(' ').map(Number);
  const [elapsedS, ...counts] = values.slice(3).map((value, index) => value - values[index]);
  return Math.round(Math.max(...counts) / elapsedS);
}

function assertNoKernelReport(output) {
  assert.equal(output.match(KERNEL_REPORT)?.[0], undefined);
  // Lockdep disables itself at its first report, and any warning taints the kernel.
  assert.match(output, /debug_locks: +1/);
  assert.match(output, /^tainted: 0\s/m);
}

function assertEachPathRan(output) {
  const summaries = Object.fromEntries([...output.matchAll(/^summary (\S+): ({.*)/gm)].map(([, name, json]) => [name, JSON.parse(json)]));

  assert.deepEqual(Object.keys(summaries).sort(), CAPTURE_NAMES.toSorted());
  for (const [name, summary] of Object.entries(summaries)) assert.ok(summary.sampleCount > 0 && !summary.hasFallback, name);
  for (const hook of ['fentry', 'tracepoint', 'raw']) {
    assert.equal(summaries[hook].hook, hook);
    assert.match(output, new RegExp(`^killed ${hook}: status 137`, 'm'));
  }
  for (const name of ['default', 'single-probes']) assert.ok(summaries[name].taskCount > 0, `${name} observed no pool task`);
  assert.ok(summaries.callbacks.hasCallbacks);
  assert.ok(summaries.throttled.isThrottled);
  assert.ok(summaries.churn.loopCount > 500);
}

function assertInterruptsAreBounded(output, t) {
  const [spinningHz, profilerStoppedHz, targetStoppedHz] = ['spinning', 'profiler-stopped', 'target-stopped'].map((name) => getInterruptRate(output, name));

  t.diagnostic(`timer interrupts per second: ${spinningHz} spinning, ${profilerStoppedHz} with looplat stopped, ${targetStoppedHz} with the target stopped`);
  // A guest that gets little of the host's CPU misses interrupts, most of all while both its CPUs are busy.
  const peakHz = Math.max(spinningHz, profilerStoppedHz);
  assert.ok(peakHz > TICK_HZ + SLACK_HZ, 'the sample clock did not run');
  assert.ok(peakHz < MAX_CLOCK_HZ + TICK_HZ + SLACK_HZ);
  assert.ok(targetStoppedHz < TICK_HZ + SLACK_HZ, 'the sample clock outlived its lease');
}

for (const version of process.env.KERNEL_VERSIONS.split(' ')) {
  const kernel = runScript('lockdep-kernel', version);
  for (const [mode, parameters] of Object.entries(BOOT_MODES)) {
    test(`Linux ${version} with lockdep, ${mode}`, async (t) => {
      const files = {
        init: path.join(__dirname, 'stress-init'),
        'summarize.js': path.join(__dirname, 'summarize.js'),
        'bin/node': runScript('runtimes', 'official-22'),
        'bin/faults': compile('fault_injection.c', ['-static']),
      };
      const output = await bootGuest({
        architecture: 'amd64', kernel, files, parameters: `loglevel=5 ${parameters}`, logName: `lockdep-${version}-${mode}`,
      });

      assertNoKernelReport(output);
      assertEachPathRan(output);
      assertInterruptsAreBounded(output, t);
    }, { timeoutMs: 1_800_000 });
  }
}
