'use strict';
const assert = require('node:assert/strict');
const path = require('node:path');
const { attach, createTempDirectory, looplat, parseFolded, startWorkload, test } = require('./harness');

test('no wrong symbol in 10,000 samples under compacting collections', async (t) => {
  const flags = ['--expose-gc', '--stress-compaction', '--compact-on-every-full-gc'];
  const target = await startWorkload('symbolization.js compacting 100', { flags });
  const recording = path.join(createTempDirectory(), 'moving.looplat');
  const profiler = await attach(['record', '-p', target.pid, '--leave', '250us', '--budget', '2ms'], { format: ['-o', recording] });
  target.go();
  let report;
  do {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    report = JSON.parse((await looplat(['report', recording, '--format', 'json'])).stdout);
  } while (report.capture.samples < 11_000);
  await profiler.stop();
  const stacks = parseFolded((await looplat(['report', recording, '--format', 'folded'])).stdout);
  let pairCount = 0;

  for (const { frames } of stacks) {
    const generated = frames.filter((name) => /^(outer|inner)\d/.test(name)).join(';');
    assert.match(generated, /^$|^outer(\d+)(;inner\1)?$|^inner\d+$/, frames.join(';'));
    pairCount += generated.includes(';');
  }
  t.diagnostic(`${report.capture.samples} samples, ${report.lost.unnamed_samples} with an unnamed frame`);
  assert.ok(pairCount > 100 && report.lost.unnamed_samples < report.capture.samples / 3, JSON.stringify([pairCount, report.lost]));
});
