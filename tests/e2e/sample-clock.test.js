// The sample clock runs while a turn is long, and not otherwise.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { attach, profileScenario, startWorkload, test } = require('./harness');

function readControllerStatus(pid) {
  const statuses = fs.readdirSync(`/proc/${pid}/task`).map((tid) => fs.readFileSync(`/proc/${pid}/task/${tid}/status`, 'utf8'));
  return statuses.find((status) => status.startsWith('Name:\tsample-clock\n')) ?? assert.fail('looplat has no sample-clock thread');
}

const getField = (status, name) => status.match(new RegExp(`^${name}:\\t(.*)`, 'm'))[1];

test('a 12 ms stall gets more samples than a 250 Hz tick gives', async () => {
  const { report, measuredDurationsMs } = await profileScenario('turns.js spin 12 20');
  const samplesPerStall = report.capture.samples / measuredDurationsMs.length;

  assert.ok(samplesPerStall > 5, `${samplesPerStall} samples for each stall`);
});

test('an idle loop does not wake the controller thread, which has no extra capability', async () => {
  const profiler = await attach(['-p', (await startWorkload('turns.js idle')).pid]);
  await sleep(1000);
  const status = readControllerStatus(profiler.pid);

  assert.ok(Number(getField(status, 'voluntary_ctxt_switches')) < 10, status);
  assert.equal(getField(status, 'CapPrm'), getField(fs.readFileSync(`/proc/${profiler.pid}/status`, 'utf8'), 'CapPrm'));
});
