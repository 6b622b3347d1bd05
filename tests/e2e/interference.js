// Decides whether a failed attempt may be retried: only if something other than the assertion shows
// that the machine delayed the workload, and never after a crash.
'use strict';
const fs = require('node:fs');

const MS_PER_CLOCK_TICK = 10;
const MIN_STEAL_MS = 20;
const MIN_RUN_DELAY_MS = 5;
const MIN_STALL_CPU_WAIT_MS = 2;
// The longest run of one job, relative to its shortest.
const MIN_SCATTER_RATIO = 1.25;
const MIN_SCATTER_MS = 2;

// The signals that tests send, directly or by closing a pipe.
const EXPECTED_SIGNALS = new Set(['SIGINT', 'SIGKILL', 'SIGPIPE', 'SIGTERM']);
// Under a wrapper, a crash appears only as a shell's message or exit status.
const CRASH_MESSAGE = /.*(ERROR: \w+Sanitizer|: runtime error: |Segmentation fault|Bus error|Illegal instruction|\bAborted\b|[Aa]ssertion.* failed).*/;
const CRASH_STATUSES = new Set([4, 5, 6, 7, 8, 11, 31].map((signalNumber) => 128 + signalNumber));

// Returns the time that the hypervisor has withheld from all CPUs since boot.
const readStealMs = () => MS_PER_CLOCK_TICK * Number(fs.readFileSync('/proc/stat', 'utf8').split(/\s+/, 9)[8]);

// Returns the scheduler's counters for the main thread of `pid`, or undefined if it has exited.
function readSchedstat(pid) {
  try {
    const [onCpuNs, runDelayNs] = fs.readFileSync(`/proc/${pid}/schedstat`, 'utf8').split(' ').map(Number);
    return { onCpuMs: onCpuNs / 1e6, runDelayMs: runDelayNs / 1e6, stealMs: readStealMs(), elapsedMs: performance.now() };
  } catch (error) {
    if (error.code !== 'ENOENT' && error.code !== 'ESRCH') throw error;
    return undefined;
  }
}

// Returns the increase of each counter since `start`, or undefined if the process has exited.
function readSchedstatSince(pid, start) {
  const end = start && readSchedstat(pid);
  return end && Object.fromEntries(Object.entries(end).map(([key, value]) => [key, value - start[key]]));
}

// Returns a description of the first crash among `children`, or undefined.
function findCrash(children) {
  for (const { command, process: { signalCode, exitCode }, stdout, stderr } of children) {
    const output = stderr.slice(-4000);
    if (signalCode && !EXPECTED_SIGNALS.has(signalCode)) return `${command} was killed by ${signalCode}\n${output}`;
    if (CRASH_STATUSES.has(exitCode)) return `${command} exited with status ${exitCode}\n${output}`;
    const message = `${stderr}\n${stdout}`.split('\n').find((line) => line.length < 1000 && CRASH_MESSAGE.test(line));
    if (message) return `${command} crashed: ${message}\n${output}`;
  }
  return undefined;
}

// A child prints a JSON report as its whole output or, in a guest's console, on one line.
function parseReports(stdout) {
  const candidates = stdout.startsWith('{\n') ? [stdout] : stdout.match(/\{ ?"schema".*\}/g) ?? [];
  return candidates.flatMap((text) => {
    try {
      return [JSON.parse(text)];
    } catch {
      return [];
    }
  });
}

function findReportedCpuWait({ args, stdout }) {
  // These commands describe a recording, which can predate the attempt.
  if (args.includes('report') || args.includes('diff')) return undefined;
  for (const { stalls = [], loops = [] } of parseReports(stdout)) {
    const stall = stalls.find(({ parts_ms: parts }) => parts.cpu_wait >= MIN_STALL_CPU_WAIT_MS);
    if (stall) return `a ${stall.ms} ms stall waited ${stall.parts_ms.cpu_wait} ms for a CPU`;
    const loop = loops.find(({ cpu_wait_ms: waitMs }) => waitMs >= MIN_RUN_DELAY_MS);
    if (loop) return `a loop waited ${loop.cpu_wait_ms} ms for a CPU`;
  }
  return stdout.match(/CPU-STARVED|waiting for a CPU \d+%/)?.[0];
}

function findRunDelay({ runDelayMs }) {
  return runDelayMs >= MIN_RUN_DELAY_MS ? `a workload's run delay was ${runDelayMs.toFixed(1)} ms` : undefined;
}

// A job's first run is left out, because it includes compilation.
function findScatter({ measuredRuns }) {
  for (const job of new Set(measuredRuns.map((run) => run.job))) {
    const durationsMs = measuredRuns.filter((run) => run.job === job).slice(1).map((run) => run.ms);
    const [minMs, maxMs] = [Math.min(...durationsMs), Math.max(...durationsMs)];
    if (maxMs > MIN_SCATTER_RATIO * minMs && maxMs - minMs > MIN_SCATTER_MS) {
      return `runs of one job took from ${minMs.toFixed(1)} to ${maxMs.toFixed(1)} ms`;
    }
  }
  return undefined;
}

// Returns a description of the evidence of interference, or undefined. CPU wait is no evidence in
// a test that `causesCpuWait` itself.
function findInterference({ children, stealMs, causesCpuWait = false }) {
  const detectors = causesCpuWait ? [findScatter] : [findReportedCpuWait, findRunDelay, findScatter];
  const evidence = children.flatMap((child) => detectors.map((detect) => detect(child))).find(Boolean);
  if (evidence) return evidence;
  return stealMs >= MIN_STEAL_MS ? `${stealMs} ms of steal time` : undefined;
}

module.exports = { findCrash, findInterference, readSchedstat, readSchedstatSince, readStealMs };
