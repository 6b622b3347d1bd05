'use strict';
const assert = require('node:assert/strict');
const {
  assertExit, assertHas, assertNear, compile, getStalls, getWorkloadPath, looplat, median, profileTarget, startProgram, test,
} = require('./harness');

for (const [runtime, flag, note] of [
  ['deno', '-DMARKER="ext:core/01_core.js"', /Deno is not supported: .* JavaScript is not/],
  ['bun', '-DMARKER="bun:wrap"', /Bun is not supported: .*JavaScriptCore/],
  ['python', '-rdynamic', /CPython before 3.11: looplat supports CPython 3.11 to 3.14/],
]) {
  test(`an unsupported ${runtime} gets its stalls and the reason, but no cause or plan`, async () => {
    const program = compile('loops.c', [getWorkloadPath('runtime_marker.c'), flag, '-luv', '-luring']);
    const { report, top } = await profileTarget(await startProgram(program, ['poll']));

    assertHas(report, { status: 'blocked' });
    assertHas(report.loops[0], { runtime });
    assertHas(top, { function: '(unknown)', cause: 'unknown', verdict: 'leave', remedy: 'none', plan: null, runs: 4, advice: /cannot read/ });
    assertNear(median(getStalls(report).map((stall) => stall.ms)), 60, 0.1);
    assert.match(report.notes.join(), note);
  });
}

test('a 32-bit program gets the reason why it is not measured', async (t) => {
  if (process.arch !== 'x64') return t.skip('the workload is for i386');
  const target = await startProgram(compile('epoll_32bit.c', ['-m32', '-static', '-nostdlib', '-fno-pic', '-Wl,-e,run_loop']), []);

  return assertExit(await looplat(['-p', target.pid, '-d', 1]), 1, /it is a 32-bit program/);
});
