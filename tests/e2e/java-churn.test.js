// Checks every sample of a server whose call graph is known, while its code is being replaced.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { attach, createTempDirectory, test } = require('./harness');
const { startNettyServer } = require('./java');
const { decodeRecording } = require('./recording-decoder');

const MIN_SAMPLE_COUNT = 10_000;
const REQUESTS_PER_CAPTURE = 200;
// The application's direct callers of each method. "Step" stands for one copy of Step0000.
const CALLERS = {
  'Server.channelRead0': ['Server.channelRead0'],
  'Server.route': ['Server.channelRead0'],
  'Churn.run': ['Server.route'],
  'Churn.<init>': ['Churn.run'],
  'Churn.loadStep': ['Churn.run'],
  'Churn.callEven': ['Churn.run'],
  'Churn.callOdd': ['Churn.run'],
  'Step.<init>': ['Churn.loadStep'],
  'Step.applyAsLong': ['Churn.callEven', 'Churn.callOdd'],
  'Step.recurse': ['Step.applyAsLong', 'Step.recurse'],
  'Step.mix': ['Step.recurse'],
};

const isApplication = (frame) => /^\w+\.java$/.test(frame.file);
const isUnknown = (frame) => frame.name === '(unknown)';
const getStepNumber = (frame) => Number(frame.name.match(/^Step(\d+)\./)?.[1] ?? NaN);
const getMethod = (frame) => frame.name.replace(/^Step\d+/, 'Step');

// Returns the number of the class copy that `stack` is in, or undefined.
function checkStack(stack) {
  const frames = stack.filter((frame) => isApplication(frame) || isUnknown(frame));
  const context = stack.map((frame) => `${frame.name}:${frame.currentLine}`).join('\n');
  const numbers = new Set(frames.map(getStepNumber).filter(Number.isInteger));
  const [number] = numbers;

  assert.ok(numbers.size <= 1, `two copies in one stack:\n${context}`);
  frames.forEach((frame, index) => {
    if (isUnknown(frame)) return;
    const caller = frames[index + 1] && !isUnknown(frames[index + 1]) ? frames[index + 1] : undefined;
    assert.ok(CALLERS[getMethod(frame)], `${frame.name} does not run:\n${context}`);
    assert.ok(!caller || CALLERS[getMethod(frame)].includes(getMethod(caller)), `${frame.name} has a wrong caller:\n${context}`);
    if (getMethod(frame) === 'Step.applyAsLong' && caller) assert.equal(caller.name, number % 2 ? 'Churn.callOdd' : 'Churn.callEven', context);
  });
  return number;
}

test('no name is wrong in 10,000 samples while classes are loaded, deoptimized and unloaded', async (t) => {
  const directory = createTempDirectory();
  const log = path.join(directory, 'vm.log');
  const server = await startNettyServer(['-XX:CompileThresholdScaling=0.2', `-Xlog:class+unload,nmethod+install:file=${log}::filecount=0`]);
  const samples = [];

  await server.request('churn/1');
  while (samples.length < MIN_SAMPLE_COUNT) {
    const file = path.join(directory, `${samples.length}.looplat`);
    const profiler = await attach(['record', '-o', file, '-p', server.pid, '--budget', '2ms', '--leave', '250us']);
    for (let i = 0; i < REQUESTS_PER_CAPTURE; i++) await server.request('churn/8');
    await profiler.stop();
    samples.push(...decodeRecording(file).samples);
  }
  const numbers = samples.map(({ stack }) => checkStack(stack)).filter(Number.isInteger);
  const completeCount = samples.filter(({ stack }) => stack.at(-1)?.name === 'Thread.run' && !stack.some(isUnknown)).length;
  const vmLog = fs.readFileSync(log, 'utf8');

  t.diagnostic(`${samples.length} samples, ${completeCount} complete, ${numbers.length} in ${new Set(numbers).size} copies`);
  // Each copy runs once, so a name that is left from an unloaded copy would be out of order.
  assert.deepEqual(numbers, [...numbers].sort((a, b) => a - b));
  assert.ok(numbers.length > samples.length / 4, `only ${numbers.length} samples are in a copy`);
  assert.ok(completeCount > 0.75 * samples.length, `only ${completeCount} of ${samples.length} stacks are complete`);
  assert.match(vmLog, /unloading class Step/);
}, { timeoutMs: 240_000 });
