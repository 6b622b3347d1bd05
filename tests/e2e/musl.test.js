// Runs the glibc builds of Node.js 18 and CPython on Debian's musl, under the name that it has in
// Alpine. Node.js 18 is the last version that keeps its Isolate in a pthread key.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const {
  ROOT, assertHas, createTempDirectory, findHotspot, findLineNumber, getWorkloadPath, profileTarget, startProgram, test,
} = require('./harness');

const GLIBC_LINKER = '/lib64/ld-linux-x86-64.so.2';
const MUSL_LINKER = 'ld-musl-x86_64.so.1';
const NODE = execFileSync(path.join(ROOT, 'scripts/runtimes'), ['official-18'], { encoding: 'utf8' }).trim();

// Starts a copy of `executable` whose PT_INTERP is relative to its working directory.
async function startOnMusl(executable, workload, args, env) {
  const directory = createTempDirectory();
  const [program, library] = [executable, GLIBC_LINKER].map((file) => path.join(directory, path.basename(file)));
  const image = fs.readFileSync(executable);

  image.write(`./${MUSL_LINKER}`.padEnd(GLIBC_LINKER.length, '\0'), image.indexOf(GLIBC_LINKER));
  fs.writeFileSync(program, image, { mode: 0o755 });
  fs.copyFileSync(`/lib/${MUSL_LINKER}`, path.join(directory, MUSL_LINKER));
  execFileSync('musl-gcc', ['-O1', '-fno-builtin', '-shared', '-fPIC', getWorkloadPath('glibc_symbols.c'), '-o', library]);
  // Set by env(1), because the harness's own wrapper needs glibc.
  const variables = [`LD_PRELOAD=${library}`, `LD_LIBRARY_PATH=${directory}:/usr/lib/x86_64-linux-gnu`];
  const target = await startProgram('env', [...variables, program, getWorkloadPath(workload), ...args], { cwd: directory, env });

  assert.doesNotMatch(fs.readFileSync(`/proc/${target.pid}/maps`, 'utf8'), /libc\.so\.6/);
  return target;
}

const findTaskKind = (report, name) => report.pools[0].kinds.find(({ kind }) => kind === name);
const startPool = (scenario, env) => startOnMusl(NODE, 'pool.js', [scenario], { UV_USE_IO_URING: '0', ...env });

for (const [title, args] of [['with probes', []], ['without probes', ['--no-pool-probes']]]) {
  test(`musl: idle pool threads are not busy, ${title}`, async () => {
    const { report } = await profileTarget(await startOnMusl(NODE, 'vm_smoke.js', ['idlePool'], { UV_THREADPOOL_SIZE: '32' }), args);

    assert.notEqual(report.status, 'pool-starved');
    assertHas(report.pools[0], { threads: 32, unfinished_tasks: 0 });
    assert.ok(report.pools[0].utilization < 0.05, JSON.stringify(report.pools));
  });
}

test('musl: a healthy pool that starts after the attach is counted, and not flagged', async () => {
  const { report } = await profileTarget(await startPool('healthy', { UV_THREADPOOL_SIZE: '6' }));

  assert.notEqual(report.status, 'pool-starved');
  assertHas(report.pools[0], { threads: 6, unfinished_tasks: 0 });
  assertHas(findTaskKind(report, 'fs.stat'), { tasks: 100 });
});

test('musl: a starved pool is attributed to the submitter', async () => {
  const { report } = await profileTarget(await startPool('starveStat'));

  assertHas(report.hotspots.find(({ where }) => where === 'pool'), { function: 'hashPassword', cause: 'pool-starved', detail: 'pbkdf2' });
  assertHas(report.pools[0], { threads: 4, unfinished_tasks: 0 });
  assertHas(findTaskKind(report, 'fs.stat'), { tasks: 3 });
});

test('musl: the main thread of Node.js 18 has functions, lines and async callers', async () => {
  const { report } = await profileTarget(await startOnMusl(NODE, 'vm_smoke.js', ['request']));
  const hotspot = report.hotspots.find(({ function: name }) => /^(mixBits|sumRange)$/.test(name)) ?? assert.fail(JSON.stringify(report.hotspots));

  assertHas(hotspot.stack.find((frame) => frame.function === 'sumRange'), { line: findLineNumber('vm_smoke.js', 'calling line') });
  assertHas(hotspot.async_stack[0], { function: 'listOrders' });
});

test('musl: a wait for the GIL is attributed to the function that holds it', async () => {
  const { report } = await profileTarget(await startOnMusl('/usr/bin/python3', 'server.py', ['asyncio', 'held_asleep'], { PYTHONHOME: '/usr' }));

  assertHas(findHotspot(report, 'call_driver'), { cause: 'gil' });
});
