// Small recordings of format version 1, each built to hold one situation. Expected values are model-labelled.
'use strict';
const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');
const { runJson, runLooplat } = require('./summary');

const getPath = (name) => path.join(__dirname, 'synthetic', `${name}.looplat`);
const report = (name, ...args) => runJson('report', getPath(name), ...args);
const describe = (hotspot) => `${hotspot.function} ${hotspot.cause} ${hotspot.verdict} ${hotspot.runs}`;

test('run boundaries near 2^62 ns are an error', () => {
  const run = runLooplat('report', getPath('slice-overflow'));

  assert.equal(run.status, 1);
  assert.match(run.stderr, /is corrupt .*: a duration exceeds/);
});

test('a stall without samples is blocked and unattributed', () => {
  const { status, hotspots } = report('unsampled-ready2');

  assert.equal(status, 'blocked');
  assert.deepEqual(hotspots.map(describe), ['(unknown) unknown leave 1']);
  assert.deepEqual(hotspots[0].causes_ms, { unknown: 400 });
});

test('collections do not absorb the reads of the same function', () => {
  assert.deepEqual(report('gc-absorbs-io').hotspots.map(describe), ['(garbage collection) gc leave 10', 'loadReport sync-io offload 9']);
});

test('a run in a Worker does not change the verdict on the main loop', () => {
  assert.equal(describe(report('main-and-worker-90').hotspots[0]), 'render cpu offload 20');
});

test('two ready events do not split a microtask chain', () => {
  const { hotspots } = report('chain-ready2-x2');

  assert.deepEqual(hotspots.map(describe), ['importRows microtasks slice 2']);
  assert.equal(hotspots[0].run_ms.p50, 180);
});

test('the budget changes no cause', () => {
  const listCauses = (budget) => report('budget-changes-cause', '--budget', budget).hotspots.map((hotspot) => [hotspot.function, hotspot.cause]);

  assert.deepEqual(listCauses('10ms'), [['(garbage collection)', 'gc'], ['build', 'cpu']]);
  assert.deepEqual(listCauses('15ms'), listCauses('10ms'));
});

test('a read of standard input gets advice about reading', () => {
  assert.match(report('stdin').hotspots[0].advice, /^The loop waits for its standard input\. Read /);
});

test('a job that moved to a standing Worker is gone', () => {
  const { after, hotspots } = runJson('diff', getPath('before-offload'), getPath('after-offload'));

  assert.equal(after.status, 'healthy');
  assert.deepEqual(hotspots.map((hotspot) => [hotspot.function, hotspot.change]), [['checksum', 'gone']]);
});

test('--function without a match is an error', () => {
  const run = runLooplat('report', getPath('stdin'), '--function', 'missing');

  assert.deepEqual([run.status, run.stdout], [1, '']);
  assert.match(run.stderr, /no stack has a function named missing/);
});

test('report and diff accept --app and --ignore', () => {
  assert.equal(report('stdin', '--ignore', ' ReadInput ').hotspots[0].function, 'readFileSync');
  assert.equal(report('stdin', '--app', 'a.js').hotspots[0].function, 'readInput');
  assert.equal(runJson('diff', getPath('stdin'), getPath('stdin'), '--ignore', '/app').hotspots[0].function, 'readFileSync');
});
