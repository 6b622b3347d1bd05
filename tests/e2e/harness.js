// Starts workloads and attaches the real binary to them. Everything started here ends with its test.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync, spawn } = require('node:child_process');
const { EventEmitter, once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const { test: plainTest } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { schedstatByReport, ...assertions } = require('./assertions');
const { findCrash, findInterference, readSchedstat, readSchedstatSince, readStealMs } = require('./interference');

const ROOT = path.resolve(__dirname, '../..');
const LOOPLAT = path.resolve(process.env.LOOPLAT ?? path.join(ROOT, 'build/looplat'));
const NODE = process.env.TARGET_NODE ?? process.execPath;
const NODE_MAJOR = Number(execFileSync(NODE, ['-p', 'parseInt(process.versions.node)']));
const BUILD = process.env.TARGET_BUILD;
// Debian strips libuv of the functions that the pool's probes need.
const IS_STRIPPED = BUILD === 'debian-18';
const NOBODY = 65534;

const MAX_ATTEMPTS = Number(process.env.TRIES ?? 3);
const FAILURE_DIRECTORY = path.join(ROOT, 'build/failed-recordings');

const cleanups = [];
let currentAttempt;

async function cleanUp() {
  while (cleanups.length) await cleanups.pop()();
}

// Copies the attempt's recordings out of their temporary directories. Returns the new paths.
function saveRecordings({ fileStem, number, recordings }) {
  return recordings.splice(0).filter((file) => fs.existsSync(file)).map((file, index) => {
    const copy = path.join(FAILURE_DIRECTORY, `${fileStem}-${BUILD ?? 'node'}-attempt-${number}-${index + 1}.looplat`);
    fs.mkdirSync(FAILURE_DIRECTORY, { recursive: true });
    fs.copyFileSync(file, copy);
    return copy;
  });
}

// Runs `body` once. Returns undefined if it passes, or the error and any evidence that allows a retry.
async function runAttempt(body, t, number, { timeoutMs = 90_000, causesCpuWait }) {
  const fileStem = `${path.basename(require.main.filename, '.test.js')} ${t.name}`.toLowerCase().replace(/[^a-z0-9]+/g, '-').slice(0, 70);
  const attempt = { fileStem, number, children: [], recordings: [], captureCount: 0, isRetryable: true };
  const startStealMs = readStealMs();
  const keepRecordings = () => saveRecordings(attempt).forEach((file) => t.diagnostic(`recording kept: ${path.relative(ROOT, file)}`));
  // Killing the children makes `body` fail.
  const timer = setTimeout(() => {
    attempt.isRetryable = false;
    t.diagnostic(`timed out after ${timeoutMs} ms`);
    keepRecordings();
    cleanUp();
  }, timeoutMs);
  let error;

  currentAttempt = attempt;
  try {
    await body(t);
  } catch (thrown) {
    error = thrown;
  }
  clearTimeout(timer);
  for (const child of attempt.children) child.updateRunDelay();
  if (error || findCrash(attempt.children)) keepRecordings();
  await cleanUp();

  const crash = findCrash(attempt.children);
  if (crash) return { error: new Error(crash, { cause: error }) };
  if (!error) return undefined;
  const stealMs = readStealMs() - startStealMs;
  return { error, interference: attempt.isRetryable && findInterference({ children: attempt.children, stealMs, causesCpuWait }) };
}

// A shared machine can delay any thread, and looplat correctly reports that. A failed test is
// retried only with evidence of such interference. scripts/test counts the "retried" lines.
function test(name, body, options = {}) {
  // `scripts/test --all` repeats suites for each Node.js build, without the tests that no build affects.
  if (options.isBuildIndependent && process.env.BUILD_DEPENDENT_ONLY) return;
  plainTest(name, async (t) => {
    for (let number = 1; ; number++) {
      const failure = await runAttempt(body, t, number, options);
      if (!failure) return;
      const { error, interference } = failure;
      if (!interference || number >= MAX_ATTEMPTS) throw error;
      t.diagnostic(`retried: ${name}: ${interference}: ${error.message.split('\n')[0].slice(0, 200)}`);
    }
  });
}

const registerCleanup = (cleanup) => cleanups.push(cleanup);
const getWorkloadPath = (name) => path.resolve(ROOT, 'tests/workloads', name);

function createTempDirectory() {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'looplat-test-'));
  fs.chmodSync(directory, 0o777);
  registerCleanup(() => fs.rmSync(directory, { recursive: true, force: true }));
  return directory;
}

class Child extends EventEmitter {
  stdout = '';
  stderr = '';
  runDelayMs = 0;

  constructor(command, args, { env, ...options } = {}) {
    super();
    // The user's own calibration must not move the offload line.
    const cleanEnv = { ...process.env, XDG_CACHE_HOME: '/nonexistent', SUDO_UID: '', NODE_TEST_CONTEXT: undefined, G_SLICE: 'always-malloc' };
    this.command = command;
    this.args = args;
    currentAttempt?.children.push(this);
    // A detached child would outlive a killed test runner, and some workloads spin forever.
    this.process = spawn('setpriv', ['--pdeathsig', 'KILL', command, ...args.map(String)], { detached: true, env: { ...cleanEnv, ...env }, ...options });
    this.pid = this.process.pid;
    this.process.stdin?.on('error', () => {});
    for (const stream of ['stdout', 'stderr']) {
      this.process[stream]?.setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
        this.emit('change');
      });
    }
    const exited = once(this.process, 'exit');
    this.ended = once(this.process, 'close').then(([status]) => {
      this.killProcessGroup();
      this.status = status;
      this.hasEnded = true;
      this.emit('change');
      return this;
    });
    registerCleanup(async () => {
      // The process group id of a child that has ended may belong to another process by now.
      if (!this.hasEnded) this.killProcessGroup();
      await exited;
    });
  }

  killProcessGroup() {
    try {
      process.kill(-this.pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }

  async waitUntil(condition) {
    for (;;) {
      const result = condition();
      if (result) return result;
      assert.ok(!this.hasEnded, `${this.command} ended early:\n${this.stderr}`);
      await once(this, 'change');
    }
  }

  get messages() {
    return this.stdout.split('\n').slice(0, -1).filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  }

  async message(key) {
    const message = await this.waitUntil(() => this.messages.find((candidate) => key in candidate));
    if (key === 'done') this.updateRunDelay();
    return message;
  }

  // The runs that the workload timed with its own clock.
  get measuredRuns() {
    return this.startSchedstat ? this.messages.filter((message) => 'ms' in message) : [];
  }

  get measuredDurationsMs() {
    return this.measuredRuns.map((run) => run.ms);
  }

  // Reads how long the main thread has waited for a CPU since go().
  updateRunDelay() {
    if (!this.hasEnded) this.runDelayMs = readSchedstatSince(this.pid, this.startSchedstat)?.runDelayMs ?? this.runDelayMs;
  }

  go() {
    this.startSchedstat ??= readSchedstat(this.pid);
    this.process.stdin.write('go\n');
  }
}

async function startProgram(command, args, options) {
  const child = new Child(command, args, options);
  await child.message('ready');
  return child;
}

// `scenario` is "file.js name argument...". `wrapper` is a command that runs the rest.
function startWorkload(scenario, { flags = [], wrapper = [], env, ...options } = {}) {
  const [file, ...args] = scenario.split(' ');
  const [command, ...rest] = [...wrapper, NODE, ...flags, getWorkloadPath(file), ...args];
  return startProgram(command, rest, { env: { SCRATCH: createTempDirectory(), ...env }, ...options });
}

const looplat = (args, options) => new Child(LOOPLAT, args, options).ended;

// Returns the arguments that turn a plain capture into `looplat record`, or none. With
// RECORDING_DIRECTORY set, every recording is written there, for tests/replay.
function getRecordArguments(args, isRecorded) {
  const directory = process.env.RECORDING_DIRECTORY;
  if (!currentAttempt || !String(args[0]).startsWith('-') || !(directory || isRecorded)) return [];
  const name = `${currentAttempt.fileStem}-${++currentAttempt.captureCount}.looplat`;
  return ['record', '--force', '-o', path.join(directory ?? createTempDirectory(), name)];
}

// Starts looplat, and waits until it has attached. A capture with a JSON report and no wrapper is
// recorded, so that a failure can be replayed.
async function attach(args, { wrapper = [], format = ['--format', 'json'], isRecorded = !wrapper.length && format[1] === 'json', ...options } = {}) {
  const allArgs = [...getRecordArguments(args, isRecorded), ...args, '-d', '1h', ...format];
  const [command, ...rest] = [...wrapper, LOOPLAT, ...allArgs];
  const profiler = new Child(command, rest, options);
  if (allArgs[0] === 'record') currentAttempt?.recordings.push(allArgs[allArgs.indexOf('-o') + 1]);
  await profiler.waitUntil(() => profiler.stderr.includes('watching'));
  const pid = args.includes('-p') ? args[args.indexOf('-p') + 1] : undefined;
  const startSchedstat = Number.isInteger(pid) ? readSchedstat(pid) : undefined;

  profiler.finish = async () => {
    await profiler.ended;
    if (profiler.status !== 0 && currentAttempt) currentAttempt.isRetryable = false;
    assert.equal(profiler.status, 0, profiler.stderr);
    return format[1] === 'json' ? JSON.parse(profiler.stdout) : profiler.stdout;
  };
  profiler.stop = async () => {
    const schedstat = readSchedstatSince(pid, startSchedstat);
    if (profiler.process.exitCode === null) process.kill(-profiler.pid, 'SIGINT');
    const report = await profiler.finish();
    if (schedstat && format[1] === 'json') schedstatByReport.set(report, { pid, ...schedstat });
    return report;
  };
  return profiler;
}

// Profiles a started workload from its "go" to its "done".
async function profileTarget(target, args = [], options = {}) {
  const profiler = await attach(['-p', target.pid, ...args], options);
  target.go();
  const done = await target.message('done');
  const report = await profiler.stop();
  return { report, top: report.hotspots?.[0], measuredDurationsMs: target.measuredDurationsMs, done, target, stderr: profiler.stderr };
}

async function profileScenario(scenario, { args, profiler, ...options } = {}) {
  return profileTarget(await startWorkload(scenario, options), args, profiler);
}

// Profiles a server for as long as a command loads it.
async function profileUnderLoad(server, [command, ...args], options = []) {
  const profiler = await attach(['-p', server.pid, ...options]);
  const load = await new Child(command, args).ended;
  assert.equal(load.status, 0, load.stderr);
  await sleep(50);
  return profiler.stop();
}

async function findFreePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

// Starts a server that prints no `ready` message, and waits until it accepts connections.
async function startServer(port, command, args, options) {
  const server = new Child(command, args, options);
  await waitUntil(() => {
    assert.ok(!server.hasEnded, server.stderr + server.stdout);
    const socket = net.connect(port, '127.0.0.1');
    return once(socket, 'connect').then(() => socket.destroy(), () => false);
  });
  return server;
}

// Returns the recording's path, and the report that was printed as it ended.
async function record(scenario, { args = [], ...options } = {}) {
  const file = path.join(createTempDirectory(), 'incident.looplat');
  const target = await startWorkload(scenario, options);
  const profiler = await attach(['record', '-o', file, '-p', target.pid, ...args]);
  target.go();
  await target.message('done');
  return { file, target, report: await profiler.stop() };
}

async function runJson(...args) {
  const run = await looplat([...args, '--format', 'json']);
  assert.equal(run.status, 0, run.stderr);
  return JSON.parse(run.stdout);
}

async function waitUntil(condition) {
  for (let pollCount = 0; pollCount < 100; pollCount++) {
    const result = await condition();
    if (result) return result;
    await sleep(100);
  }
  return assert.fail(`timed out waiting for  ${condition}`);
}

function compile(file, flags = []) {
  const program = path.join(createTempDirectory(), path.basename(file, '.c'));
  execFileSync('cc', ['-O1', '-g', '-fno-omit-frame-pointer', '-D_GNU_SOURCE', getWorkloadPath(file), '-o', program, ...flags]);
  return program;
}

// Returns the number of the first line of a workload that contains `text`.
function findLineNumber(file, text) {
  const index = fs.readFileSync(getWorkloadPath(file), 'utf8').split('\n').findIndex((line) => line.includes(text));
  assert.ok(index >= 0, `${file} has no ${text}`);
  return index + 1;
}

const parseFolded = (text) => text.trim().split('\n').map((line) => {
  const [, stack, us] = line.match(/^(.*) (\d+)$/);
  return { frames: stack.split(';').slice(1), us: Number(us) };
});

module.exports = {
  ...assertions,
  BUILD, Child, IS_STRIPPED, LOOPLAT, NOBODY, NODE, NODE_MAJOR, ROOT, attach, cleanUp, compile, createTempDirectory, findFreePort,
  findLineNumber, getWorkloadPath, looplat, parseFolded, profileScenario, profileTarget, profileUnderLoad, record, registerCleanup, runJson,
  startProgram, startServer, startWorkload, test, waitUntil,
};
