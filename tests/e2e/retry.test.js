// The harness's retry policy, checked by running test files that fail on purpose.
'use strict';
const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { findInterference } = require('./interference');

const ROOT = path.resolve(__dirname, '../..');
const QUIET_CHILD = { args: [], stdout: '', runDelayMs: 0, measuredRuns: [] };
const SCATTERED_WORKLOAD = `
  const child = new Child('sh', ['-c', 'read line; for ms in 9 9 40; do echo "{\\\\"ms\\\\": $ms}"; done']);
  child.go();
  await child.ended;`;

// Runs `body` as a test. Returns its TAP output.
function runFixture(body) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'looplat-test-'));
  const file = path.join(directory, 'fixture.test.js');
  fs.writeFileSync(file, `
    const { Child, profileScenario, test } = require(${JSON.stringify(require.resolve('./harness'))});
    let attemptCount = 0;
    test('fixture', async () => { attemptCount++; ${body} });`);
  const env = { ...process.env, TRIES: '3', NODE_TEST_CONTEXT: undefined, RECORDING_DIRECTORY: undefined };
  const { stdout } = spawnSync(process.execPath, ['--test-reporter=tap', file], { env, encoding: 'utf8' });
  fs.rmSync(directory, { recursive: true });
  return stdout;
}

const countRetries = (output) => output.match(/^# retried: /gm)?.length ?? 0;
const detect = (child, options) => findInterference({ children: [{ ...QUIET_CHILD, ...child }], stealMs: 0, ...options });

test('each kind of interference is detected, and none in an undisturbed attempt', () => {
  const formatReport = (waitMs) => JSON.stringify({ schema: 1, stalls: [{ ms: 30, parts_ms: { cpu_wait: waitMs } }] }, null, 2);
  const createRuns = (job, ...durationsMs) => durationsMs.map((ms) => ({ job, ms }));

  assert.equal(detect({ stdout: formatReport(0.1), measuredRuns: [...createRuns('a', 90, 30, 31), ...createRuns('b', 5, 5)] }), undefined);
  assert.match(detect({ stdout: formatReport(12) }), /waited 12 ms for a CPU/);
  assert.match(detect({ runDelayMs: 15 }), /run delay/);
  assert.match(detect({ measuredRuns: createRuns('a', 30, 30, 50) }), /from 30\.0 to 50\.0 ms/);
  assert.match(detect({}, { stealMs: 50 }), /steal/);
  assert.equal(detect({ stdout: formatReport(12), args: ['report'] }), undefined);
  assert.equal(detect({ stdout: formatReport(12), runDelayMs: 15 }, { causesCpuWait: true }), undefined);
});

test('a failure with interference is retried, at most twice', () => {
  const failsOnce = runFixture(`${SCATTERED_WORKLOAD} if (attemptCount === 1) throw new Error('too slow');`);
  const failsAlways = runFixture(`${SCATTERED_WORKLOAD} throw new Error('too slow');`);

  assert.deepEqual([countRetries(failsOnce), /^ok 1/m.test(failsOnce)], [1, true], failsOnce);
  assert.deepEqual([countRetries(failsAlways), /^not ok 1/m.test(failsAlways)], [2, true], failsAlways);
});

for (const [kind, script] of Object.entries({
  'a fatal signal': 'ulimit -c 0; kill -SEGV $$',
  'a fatal signal under a wrapper': 'exit 134',
  'a sanitizer report': 'echo "==1==ERROR: AddressSanitizer: heap-use-after-free" >&2; exit 1',
})) {
  test(`${kind} fails the test without a retry, despite interference`, () => {
    const output = runFixture(`${SCATTERED_WORKLOAD} await new Child('sh', ['-c', ${JSON.stringify(script)}]).ended;`);

    assert.deepEqual([countRetries(output), /^not ok 1/m.test(output)], [0, true], output);
  });
}

test('the recording of a failed attempt is kept', () => {
  const output = runFixture('if (attemptCount === 1) throw new Error((await profileScenario("turns.js spin 20 2")).report.status);');
  const [, file] = output.match(/^# recording kept: (.*)/m) ?? assert.fail(output);

  assert.ok(fs.statSync(path.join(ROOT, file)).size > 0);
  fs.rmSync(path.join(ROOT, file));
});
