// Assertions on looplat's JSON reports and exit statuses.
'use strict';
const assert = require('node:assert/strict');

// For each live report, the kernel's scheduler counters for its target during the capture.
const schedstatByReport = new WeakMap();

// /proc/PID/schedstat lags by up to a tick while the thread runs, and steal time has 10 ms units.
const SCHEDSTAT_SLACK_MS = 20;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const median = (values) => [...values].sort((a, b) => a - b)[(values.length - 1) >> 1];
const getStalls = (report, hotspotIndex = 0) => report.stalls.filter((stall) => stall.hotspot === hotspotIndex);
const findHotspot = (report, name) => report.hotspots.find((hotspot) => hotspot.function === name);
const describeHotspots = (report) => JSON.stringify(report.hotspots.map((hotspot) => [hotspot.verdict, hotspot.function, hotspot.cause, hotspot.runs, hotspot.excess_ms]));

function assertNear(actual, expected, relativeTolerance, absoluteTolerance = 0) {
  const tolerance = Math.max(relativeTolerance * expected, absoluteTolerance);
  assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not within ${tolerance} of ${expected}`);
}

// Compares the fields of `expected`, each with a value or a pattern.
function assertHas(actual, expected) {
  const actualJson = JSON.stringify(actual, null, 1);
  assert.ok(actual, `nothing to match ${JSON.stringify(expected)}`);
  for (const [field, value] of Object.entries(expected)) {
    if (value instanceof RegExp) assert.match(String(actual[field]), value, `${field} is not ${value} in ${actualJson}`);
    else assert.deepEqual(actual[field], value, `${field} is not ${value} in ${actualJson}`);
  }
}

const assertExit = (run, status, stderr) => assertHas({ status: run.status, stderr: run.stderr }, { status, stderr });

// Checks `parts_ms` of the main thread's stalls against /proc/PID/schedstat, which looplat does not
// use for a turn.
function assertTimeBreakdown(report) {
  const kernel = schedstatByReport.get(report) ?? assert.fail('the target exited, or the report is not from attach()');
  const loop = report.loops.find(({ tid }) => tid === kernel.pid) ?? assert.fail('the main thread has no loop');
  const stalls = report.stalls.filter(({ tid }) => tid === kernel.pid);
  const sumPart = (name) => sum(stalls.map((stall) => stall.parts_ms[name]));
  const shortTurnsMs = sum(loop.histogram.filter(([ms]) => ms < 1.05 * report.rule.budget_ms).map(([ms, count]) => ms * count));
  // The capture starts before the first reading of the counters, and ends after the second.
  const slackMs = SCHEDSTAT_SLACK_MS + kernel.stealMs + Math.max(report.duration_ms - kernel.elapsedMs, 0);
  const context = JSON.stringify({ kernel, shortTurnsMs, running: sumPart('running'), gc: sumPart('gc'), cpuWait: sumPart('cpu_wait') });

  assert.ok(stalls.length > 0, 'the main thread has no stall');
  for (const stall of stalls) assertNear(sum(Object.values(stall.parts_ms)), stall.ms, 0, 0.01);
  assert.ok(sumPart('running') <= 1.05 * kernel.onCpuMs + slackMs, `more running time than CPU time: ${context}`);
  // Some CPU time is spent inside the wait syscall, outside any turn.
  assert.ok(sumPart('running') + sumPart('gc') + shortTurnsMs >= 0.8 * kernel.onCpuMs - SCHEDSTAT_SLACK_MS, `CPU time is missing: ${context}`);
  // A wait that is still in progress at the second reading is not in the counter yet.
  const lastWaitMs = stalls.reduce((a, b) => (a.start > b.start ? a : b)).parts_ms.cpu_wait;
  assert.ok(sumPart('cpu_wait') <= 1.05 * kernel.runDelayMs + slackMs + lastWaitMs, `more CPU wait than run delay: ${context}`);
}

// Asserts that exactly the functions in `expectedNames` are to be sliced or offloaded.
// `overBudgetOnly` ignores hotspots within the budget.
function assertFunctionsToFix(report, expectedNames, { overBudgetOnly = false } = {}) {
  const toFix = report.hotspots.filter((hotspot) => hotspot.verdict !== 'leave' && !(overBudgetOnly && hotspot.within_budget));
  const unattributedMs = sum(report.hotspots.filter((hotspot) => hotspot.cause === 'unknown').map((hotspot) => hotspot.excess_ms));
  const excessMs = sum(report.hotspots.map((hotspot) => hotspot.excess_ms));

  assert.ok(report.loops.some((loop) => loop.turns > 0), 'no turn was measured');
  assert.ok(report.hotspots.some((hotspot) => hotspot.function !== '(unknown)'), `nothing was attributed: ${describeHotspots(report)}`);
  // Unattributed time also has the verdict `leave`.
  assert.ok(unattributedMs <= Math.max(0.2 * excessMs, report.rule.budget_ms), `stall time is unattributed: ${describeHotspots(report)}`);
  assert.deepEqual(toFix.map((hotspot) => hotspot.function).sort(), [...expectedNames].sort(), `expected to fix [${expectedNames}]: ${describeHotspots(report)}`);
}

// Asserts that `expectedNames` are blamed for the stalls, and that `name` is not blamed at any length.
// A short function may have no samples, so its absence alone would prove nothing.
function assertNotBlamed(report, name, expectedNames) {
  assertFunctionsToFix(report, expectedNames, { overBudgetOnly: true });
  assert.ok(report.hotspots.every((hotspot) => hotspot.function !== name || hotspot.verdict === 'leave'), `${name} is blamed: ${describeHotspots(report)}`);
}

// Asserts that the capture measured and attributed work, and that none of it needs a fix.
function assertNothingToFix(report) {
  assertFunctionsToFix(report, []);
  assert.doesNotMatch(report.status, /^(blocked|pool-starved)$/, `the status is ${report.status}: ${describeHotspots(report)}`);
}

module.exports = {
  assertExit, assertFunctionsToFix, assertHas, assertNear, assertNotBlamed, assertNothingToFix, assertTimeBreakdown, findHotspot,
  getStalls, median, schedstatByReport, sum,
};
