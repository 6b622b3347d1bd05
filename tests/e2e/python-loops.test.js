'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const {
  Child, assertFunctionsToFix, assertHas, assertNear, assertNothingToFix, attach, createTempDirectory, findLineNumber,
  getWorkloadPath, profileTarget, runJson, startProgram, test,
} = require('./harness');
const { PYTHON, createTestWithPackage } = require('./python');

const WORKLOAD = getWorkloadPath('python_loops.py');
const start = (scenario, options) => startProgram(PYTHON, [WORKLOAD, scenario], options);

function assertOnlyBlockLoop(report) {
  assertHas(report.hotspots[0], { function: 'block_loop', line: findLineNumber('python_loops.py', 'time.sleep('), cause: 'sleep', runs: 4 });
  assertNear(report.hotspots[0].run_ms.p50, 60, 0.1);
  assertFunctionsToFix(report, ['block_loop'], { overBudgetOnly: true });
  assert.ok(report.stalls.every((stall) => stall.ms < 140), JSON.stringify(report.stalls));
}

for (const framework of ['tornado', 'gevent', 'twisted']) {
  createTestWithPackage(framework)(`${framework}: a blocking handler is named, and healthy load has nothing to fix`, async () => {
    const server = await start(framework);
    const url = `http://127.0.0.1:${server.messages[0].port}/`;
    const profiler = await attach(['-p', server.pid]);
    for (let i = 0; i < 4; i++) await sleep(150).then(() => fetch(`${url}slow`));
    await sleep(50);

    assertOnlyBlockLoop(await profiler.stop());
    // Accepting all the connections at once is a real burst, so the capture starts after it.
    new Child('wrk', ['-t1', '-c48', '-d1m', url]);
    await sleep(300);
    assertNothingToFix(await runJson('-p', server.pid, '-d', 2));
  });
}

test('a forked worker of a process pool does not run its parent\'s loop', async () => {
  const { report, target } = await profileTarget(await start('process_pool'));

  assert.deepEqual(report.loops.map((loop) => loop.pid), [target.pid]);
  assert.notEqual(report.status, 'blocked');
});

test('a subinterpreter does not hide the names of the main interpreter', async () => {
  assertOnlyBlockLoop((await profileTarget(await start('subinterpreter'))).report);
});

test('a second loop, deeper in the stack, replaces one that has stopped', async () => {
  assertOnlyBlockLoop((await profileTarget(await start('second_loop'))).report);
});

test('a standard library outside lib/python3.X is not the application', async () => {
  const library = path.join(createTempDirectory(), 'Lib');
  fs.symlinkSync(execFileSync(PYTHON, ['-c', 'import os; print(os.path.dirname(os.__file__), end="")'], { encoding: 'utf8' }), library);
  const { report } = await profileTarget(await start('plain', { env: { PYTHONPATH: library } }));

  assertOnlyBlockLoop(report);
  assert.ok(report.hotspots[0].stack.some((frame) => frame.file?.startsWith(library)));
});
