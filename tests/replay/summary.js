// Reduces a JSON report to the conclusions that a stored recording is expected to give.
// As a program, it rewrites each NAME.expected.json from NAME.looplat.
'use strict';
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const LOOPLAT = path.resolve(process.env.LOOPLAT ?? path.join(__dirname, '../../build/looplat'));
const SCENARIOS = path.join(__dirname, 'scenarios');

const runLooplat = (...args) => spawnSync(LOOPLAT, args, { encoding: 'utf8', maxBuffer: Infinity });

function runJson(...args) {
  const run = runLooplat(...args, '--format', 'json');
  if (run.status !== 0) throw new Error(`looplat ${args.join(' ')} exited with ${run.status ?? run.signal}: ${run.stderr}`);
  return JSON.parse(run.stdout);
}

const formatShares = (frames) => frames.map((frame) => `${frame.function} ${Math.round(100 * frame.share)}%`).join(', ');
const formatCauses = (causes) => Object.entries(causes).map(([cause, ms]) => `${cause} ${ms.toFixed(1)}`).join(', ');

function summarizeHotspot(hotspot) {
  const head = `${hotspot.verdict} ${hotspot.function} ${path.basename(hotspot.file ?? '-')}:${hotspot.line ?? '-'} ${hotspot.cause}`;
  const runs = `${hotspot.runs} runs of ${hotspot.run_ms.p50.toFixed(1)} ms on the ${hotspot.where}`;
  if (hotspot.within_budget) return `${head}, ${runs}`;
  return {
    hotspot: head,
    runs,
    package: hotspot.package,
    detail: hotspot.detail,
    excess_ms: Number(hotspot.excess_ms.toFixed(1)),
    causes_ms: formatCauses(hotspot.causes_ms),
    callees: formatShares(hotspot.callees),
  };
}

function summarizeRecording(file) {
  const report = runJson('report', file);
  return { status: report.status, stall_count: report.stall_count, hotspots: report.hotspots.map(summarizeHotspot) };
}

const listScenarios = () => fs.readdirSync(SCENARIOS).filter((name) => name.endsWith('.looplat')).map((name) => ({
  name: path.basename(name, '.looplat'),
  recording: path.join(SCENARIOS, name),
  expected: path.join(SCENARIOS, name.replace(/looplat$/, 'expected.json')),
}));

if (require.main === module) {
  for (const { recording, expected } of listScenarios()) {
    fs.writeFileSync(expected, `${JSON.stringify(summarizeRecording(recording), null, 1)}\n`);
  }
}

module.exports = { listScenarios, runJson, runLooplat, summarizeRecording };
