// Binaries as they are deployed. Tests of Node.js use the official build that runs the tests, whichever build is the target.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { assertHas, compile, createTempDirectory, findHotspot, findLineNumber, getWorkloadPath, profileTarget, startProgram, test } = require('./harness');

function copyNode() {
  const copy = path.join(createTempDirectory(), 'api-server');
  fs.copyFileSync(process.execPath, copy);
  return copy;
}

test('a binary that a deploy has renamed and replaced is still symbolized', async () => {
  const copy = copyNode();
  const target = await startProgram(copy, [getWorkloadPath('multiprocess.js'), 'single']);
  fs.rmSync(copy);
  fs.copyFileSync('/bin/true', copy);
  const { report, top } = await profileTarget(target);

  assertHas(top, { function: 'renderPage' });
  assertHas(report.loops[0], { runtime: 'node' });
});

test('an unknown V8 still gives turns and native symbols', async () => {
  const copy = copyNode();
  const bytes = fs.readFileSync(copy);
  for (let at = 0; (at = bytes.indexOf('v8dbg_class_', at)) >= 0;) bytes.write('v8dbg_other_', at);
  fs.writeFileSync(copy, bytes);
  const { report, top } = await profileTarget(await startProgram(copy, [getWorkloadPath('causes.js'), 'crypto']));

  assert.match(report.notes.join(), /unknown V8 /);
  assert.equal(report.stalls.filter((stall) => stall.hotspot === 0).length, 5);
  assertHas(top, { function: '(unknown)', cause: 'crypto' });
  assert.match(top.stack[0].function, /sha|SHA|EVP|HMAC|OPENSSL|CRYPTO|lib|mem|alloc|free/);
});

test('node --use-largepages=on, whose code is in anonymous memory', async () => {
  const profile = async (...args) => profileTarget(await startProgram(process.execPath, ['--use-largepages=on', ...args]));
  // The interpreter is one of the builtins, which V8 copies a second time.
  const { report, top } = await profile('--no-opt', '--no-sparkplug', '--no-maglev', getWorkloadPath('multiprocess.js'), 'single');
  const crypto = await profile(getWorkloadPath('causes.js'), 'crypto');

  assertHas(report.loops[0], { runtime: 'node' });
  assertHas(top, { function: 'renderPage', line: findLineNumber('multiprocess.js', 'performance.now() + 40') });
  assert.match(report.notes.join(), /pool has no probes: .* huge pages/);
  assertHas(crypto.top, { cause: 'crypto' });
  assert.ok(crypto.top.stack.some((frame) => frame.file === process.execPath), JSON.stringify(crypto.top.stack));
});

const HOT_LINE = { function: 'rebuild_index', file: /loops\.c$/, line: findLineNumber('loops.c', 'the hot line') };
const buildLoops = (...flags) => compile('loops.c', ['-O2', '-luv', '-luring', ...flags]);
const findTopHotspot = async (program) => (await profileTarget(await startProgram(program, ['libuv']))).top;

// Runs a shell script in the directory of `program`, with `program` as $0.
const runShell = (program, script) => execFileSync('sh', ['-ec', script, path.basename(program)], { cwd: path.dirname(program) });

for (const buildId of ['sha1', 'none']) {
  test(`.gnu_debuglink is followed only to the matching file, with build id ${buildId}`, async () => {
    const program = buildLoops(`-Wl,--build-id=${buildId}`);
    runShell(program, 'objcopy --only-keep-debug $0 $0.debug; objcopy --strip-all --add-gnu-debuglink=$0.debug $0; mkdir .debug; mv $0.debug .debug');
    assertHas(await findTopHotspot(program), HOT_LINE);

    fs.copyFileSync(buildLoops('-O0', `-Wl,--build-id=${buildId}`), path.join(path.dirname(program), '.debug/loops.debug'));
    assertHas(await findTopHotspot(program), { function: /^loops\+0x/ });
  });
}

test('a program that keeps its symbols gets lines from its debug file', async () => {
  const program = buildLoops();
  runShell(program, 'objcopy --only-keep-debug $0 $0.debug; objcopy --strip-debug --add-gnu-debuglink=$0.debug $0');

  assertHas(await findTopHotspot(program), HOT_LINE);
});

test('MiniDebugInfo names the functions that .dynsym lacks', async () => {
  const program = buildLoops('-Wl,--export-dynamic-symbol=main');
  runShell(program, `objcopy --only-keep-debug $0 mini; objcopy --strip-debug --strip-symbol=main mini; xz mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz $0`);
  const top = await findTopHotspot(program);

  assertHas(top, { function: 'rebuild_index' });
  assert.ok(top.stack.some((frame) => frame.function === 'main'), JSON.stringify(top.stack));
});

test('code with neither CFI nor frame pointers keeps its callers', async () => {
  const top = await findTopHotspot(buildLoops('-g0', '-fomit-frame-pointer', '-fno-asynchronous-unwind-tables'));

  assert.deepEqual(top.stack.map((frame) => frame.function).filter((name) => /^(rebuild_index|on_turn|uv_run|main)$/.test(name)), ['rebuild_index', 'on_turn', 'uv_run', 'main']);
});

test('names come from the file that dwz made, or from .symtab if that is unusable', async () => {
  const program = buildLoops();
  runShell(program, 'cp $0 sibling; dwz --multifile common.debug --relative $0 sibling');
  assertHas(await findTopHotspot(program), HOT_LINE);

  // Opening a FIFO would block.
  runShell(program, 'rm common.debug; mkfifo common.debug');
  assertHas(await findTopHotspot(program), { function: 'rebuild_index' });
});

test('a leaf in musl keeps its callers', async () => {
  const program = path.join(createTempDirectory(), 'libc_calls');
  execFileSync('musl-gcc', ['-O2', '-g', getWorkloadPath('libc_calls.c'), '-o', program]);
  const { report } = await profileTarget(await startProgram(program, []));

  for (const name of ['wait_for_retry', 'format_rows']) {
    assertHas(findHotspot(report, name), { runs: 3 });
    assert.ok(findHotspot(report, name).stack.some((frame) => frame.function === 'main'), name);
  }
});

test('a page of the stack that is not resident does not hide the callers above it', async () => {
  const { report } = await profileTarget(await startProgram(compile('large_frame.c'), []));

  assert.ok(findHotspot(report, 'wait_for_reply').stack.some((frame) => frame.function === 'main'));
}, { isBuildIndependent: true });
