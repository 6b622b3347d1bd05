// What a capture records for the analysis, and what it must not record.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const zlib = require('node:zlib');
const { buildSync } = require('esbuild');
const {
  NODE, assertHas, assertNear, attach, createTempDirectory, findLineNumber, getWorkloadPath, looplat, record, startProgram, startWorkload,
  sum, test,
} = require('./harness');
const { decodeRecording } = require('./recording-decoder');

const FORWARDING = { callsOwnCode: false, callsParameter: true, forwardsReceiver: true, forwardsArguments: true, forwardsRest: true, callsMethodOfParameter: false };
const READY_SCRIPT = 'console.log(\'{"ready": true}\'); setInterval(() => {}, 1000);';
const PYTHON_SCRIPT = `import asyncio, time
def spin():
    end = time.monotonic() + 0.03
    while time.monotonic() < end:
        pass
async def main():
    print('{"ready": true}', flush=True)
    while True:
        await asyncio.sleep(0.01)
        spin()
asyncio.run(main())
`;

function writeFiles(files) {
  const directory = fs.realpathSync(createTempDirectory());
  for (const [name, contents] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(directory, name)), { recursive: true });
    fs.writeFileSync(path.join(directory, name), contents);
  }
  return directory;
}

// Records a running program for as long as `action` takes.
async function recordDuring(target, action) {
  const file = path.join(createTempDirectory(), 'test.looplat');
  const profiler = await attach(['record', '-o', file, '-p', target.pid]);
  await action();
  await profiler.stop();
  return decodeRecording(file);
}

async function recordBriefly(command, args, options) {
  const target = await startProgram(command, args, options);
  const file = path.join(createTempDirectory(), 'test.looplat');
  const run = await looplat(['record', '-o', file, '-p', target.pid, '-d', '0.3']);
  assert.equal(run.status, 0, run.stderr);
  target.killProcessGroup();
  assert.ok(!fs.readFileSync(file).includes('SECRET'));
  return decodeRecording(file);
}

async function recordDispatch(flags, script = getWorkloadPath('observations.js')) {
  const target = await startProgram(NODE, [...flags, script, 'dispatch']);
  const { samples } = await recordDuring(target, () => (target.go(), target.message('done')));
  return samples.map((sample) => sample.stack).filter((stack) => stack.some((frame) => frame.name === 'spin'));
}

function assertForwardingAndEndLines(stacks) {
  const findFrames = (name) => stacks.flatMap((stack) => stack.filter((frame) => frame.name === name));

  assert.ok(stacks.length > 20);
  for (const [name, expected] of Object.entries(FORWARDING)) {
    assert.deepEqual([name, ...new Set(findFrames(name).map((frame) => frame.isForwarding))], [name, expected]);
  }
  assertHas(findFrames('spin')[0], { line: findLineNumber('observations.js', 'function spin('), endLine: findLineNumber('observations.js', 'end of spin') });
  assertHas(findFrames('forwardsRest')[0], { endLine: findLineNumber('observations.js', 'const forwardsRest') });
}

for (const [tier, flags] of Object.entries({ interpreted: ['--jitless'], baseline: ['--always-sparkplug', '--max-lazy', '--no-opt'], optimized: [] })) {
  test(`forwarding calls and end lines are found in ${tier} code`, async () => {
    assertForwardingAndEndLines(await recordDispatch(flags));
  });
}

test('forwarding calls and end lines are found in a minified bundle', async () => {
  const outfile = path.join(createTempDirectory(), 'bundle.js');
  buildSync({ entryPoints: [getWorkloadPath('observations.js')], outfile, bundle: true, minify: true, sourcemap: true, platform: 'node' });
  const stacks = await recordDispatch([], outfile);

  assertForwardingAndEndLines(stacks);
  assertHas(stacks[0].find((frame) => frame.name === 'spin'), { file: /observations\.js$/, module: /bundle\.js$/ });
});

test('no recording or report holds the credentials or query of a URL', async () => {
  const { file, report } = await record('observations.js secrets');
  const files = new Set(decodeRecording(file).samples.flatMap((sample) => sample.stack.map((frame) => frame.file)));

  for (const expected of ['https://host/a.js', 'https://host/a.js (eval)', 'src/b.ts', '/srv/b.js (eval)']) assert.ok(files.has(expected), `${expected} is not in ${[...files]}`);
  assert.match(report.notes.join(), /source map of https:\/\/host\/a\.js is not used/);
  assert.doesNotMatch(fs.readFileSync(file, 'latin1') + JSON.stringify(report), /SECRET/);
  for (const format of ['text', 'html', 'pprof', 'folded', 'trace', 'cpuprofile']) {
    const output = path.join(createTempDirectory(), 'report');
    assert.equal((await looplat(['report', file, '--format', format, '-o', output])).status, 0);
    const text = String(format === 'pprof' ? zlib.gunzipSync(fs.readFileSync(output)) : fs.readFileSync(output));

    assert.match(text, /secretive/, format);
    assert.doesNotMatch(text, /SECRET/, format);
  }
});

test('the script label is the real path of Node\'s main script, and no other argument', async () => {
  const cwd = writeFiles({ 'node_modules/tool/cli.js': READY_SCRIPT, 'preload.js': '', SECRET: '' });
  fs.symlinkSync('node_modules/tool/cli.js', path.join(cwd, 'tool'));
  const getLabels = async (...args) => (await recordBriefly(NODE, args, { cwd })).threads[0].labels;
  const program = path.basename(fs.realpathSync(NODE));
  const expected = { program, script: path.join(cwd, 'node_modules/tool/cli.js') };

  assert.deepEqual(await getLabels('--expose-gc', '-r', './preload.js', '--redirect_warnings', 'SECRET', '--stack-size=900', 'tool', 'SECRET'), expected);
  assert.deepEqual(await getLabels('--', 'node_modules/tool/cli'), expected);
  assert.deepEqual(await getLabels('-e', READY_SCRIPT, 'SECRET'), { program });
  assert.deepEqual(await getLabels(`--eval=${READY_SCRIPT}`, 'SECRET'), { program });
});

test('Python has a script label and end lines', async () => {
  const cwd = writeFiles({ 'service.py': PYTHON_SCRIPT, SECRET: '' });
  const recordPython = (...args) => recordBriefly('python3', args, { cwd });
  const { threads, samples } = await recordPython('-X', 'SECRET', '-uWignore', 'service.py', 'SECRET');
  const { program } = threads[0].labels;

  assert.match(program, /^python3[.\d]*$/);
  assert.deepEqual(threads[0].labels, { program, script: path.join(cwd, 'service.py') });
  assertHas(samples.flatMap((sample) => sample.stack).find((frame) => frame.name === 'spin'), { line: 2, endLine: 5 });
  assert.deepEqual((await recordPython('-Bm', 'service', 'SECRET')).threads[0].labels, { program, script: 'service' });
  assert.deepEqual((await recordPython('-uc', PYTHON_SCRIPT, 'SECRET')).threads[0].labels, { program });
});

test('a child process has its parent\'s pid', async () => {
  const cwd = writeFiles({ 'parent.js': 'require("node:child_process").fork("child.js")', 'child.js': READY_SCRIPT });
  const { threads } = await recordBriefly(NODE, ['parent.js'], { cwd });
  const findThread = (name) => threads.find((thread) => thread.labels.script === path.join(cwd, name));

  assert.equal(findThread('parent.js').parentPid, 0);
  assert.equal(findThread('child.js').parentPid, findThread('parent.js').pid);
});

test('a sample has the trigger id of its callback', async () => {
  const { file, target } = await record('observations.js triggers');
  const { triggerIds } = await target.message('done');
  const samples = decodeRecording(file).samples.filter((sample) => sample.callbackId in triggerIds);

  assert.deepEqual(Object.fromEntries(samples.map((sample) => [sample.callbackId, sample.triggerId])), triggerIds);
});

test('the stopped time of an idle loop is recorded in full', async () => {
  const target = await startWorkload('observations.js idle');
  let stoppedMs = 0;
  const { turns } = await recordDuring(target, async () => {
    // The first stop interrupts a wait that predates the attach. The second is within the budget.
    for (const durationMs of [300, 5]) {
      const start = performance.now();
      target.process.kill('SIGSTOP');
      await sleep(durationMs);
      target.process.kill('SIGCONT');
      stoppedMs += performance.now() - start;
      await sleep(100);
    }
  });
  const stops = turns.filter((turn) => turn.stoppedMs && !turn.isOngoing);

  assert.equal(stops.length, 2);
  assertNear(sum(stops.map((turn) => turn.stoppedMs)), stoppedMs, 0.1);
});

test('a loop that is stopped before the attach has an open turn', async () => {
  const target = await startWorkload('observations.js idle');
  target.process.kill('SIGSTOP');
  const { turns } = await recordDuring(target, async () => {
    await sleep(600);
    target.process.kill('SIGCONT');
    await sleep(100);
  });

  assert.ok(turns.some((turn) => turn.isOngoing && turn.isPartial && turn.stoppedMs > 200));
  assert.ok(turns.some((turn) => !turn.isOngoing && turn.isPartial && turn.stoppedMs > 590));
});
