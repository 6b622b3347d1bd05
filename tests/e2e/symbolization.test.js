'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const {
  BUILD, NODE_MAJOR, assertHas, attach, createTempDirectory, findHotspot, findLineNumber, getWorkloadPath, parseFolded, profileScenario,
  startWorkload, sum, test,
} = require('./harness');

const FOLDED = { format: ['--format', 'folded'] };

const TIERS = {
  'the interpreter': ['--jitless'],
  'baseline code': ['--no-opt', '--always-sparkplug', ...(NODE_MAJOR >= 22 ? ['--no-maglev'] : [])],
  'optimized code, inlined and entered on the stack': [],
  // That build is from before V8 kept positions for Maglev's code.
  ...(NODE_MAJOR >= 24 && BUILD !== 'conda-24' && { 'Maglev code': ['--maglev', '--no-turbofan'] }),
};

for (const [tier, flags] of Object.entries(TIERS)) {
  test(`function, file and line in ${tier}`, async () => {
    const { report, top } = await profileScenario('symbolization.js tiers', { flags });
    const frames = Object.fromEntries(top.stack.map((frame) => [frame.function, frame]));

    assertHas(top, { function: /^(mixBits|sumRange)$/, file: getWorkloadPath('symbolization.js'), cause: 'cpu' });
    assertHas(frames.mixBits, { line: findLineNumber('symbolization.js', 'hot line') });
    assertHas(frames.sumRange, { line: findLineNumber('symbolization.js', 'calling line') });
    assert.equal(report.lost.unnamed_frames, 0);
  });
}

test('beneath a native leaf that keeps no frame pointer', async () => {
  const { top } = await profileScenario('symbolization.js nativeLeaf');

  assertHas(top, { function: 'copyBuffers', line: findLineNumber('symbolization.js', 'copying line') });
  assert.match(top.stack[0].file, /libc\.so/);
});

test('classes, generators, eval, non-ASCII and anonymous functions', async () => {
  const { report } = await profileScenario('symbolization.js kinds');
  const names = report.hotspots.map((hotspot) => hotspot.function);

  for (const name of [/^Ledger$/, /settle$/, /audit$/, /^produceRows$/, /^集計する$/, /^fromEval$/]) {
    assert.ok(names.some((found) => name.test(found)), `${name} is not in ${names}`);
  }
  assert.ok(names.some((name) => name.startsWith(`(anonymous:${findLineNumber('symbolization.js', '// anonymous')}:`)), String(names));
});

test('an ES module with CRLF line ends and a non-ASCII path', async () => {
  assertHas((await profileScenario('symbolization.js module')).top, { function: 'fromModule', file: /^\/.*\/módulo\.mjs$/, line: 4 });
});

test('control characters in a function name are escaped', async () => {
  const { report: text, stderr } = await profileScenario('symbolization.js hostile', { profiler: { format: [] } });

  assert.match(stderr, /\\x1b\[2J<\/script>/);
  assert.ok(![...text + stderr].some((character) => character < ' ' && character !== '\n'));
}, { isBuildIndependent: true });

for (const depth of [400, 5000]) {
  test(`recursion ${depth} deep is marked as truncated, and still attributed`, async () => {
    const { top } = await profileScenario(`symbolization.js deep ${depth}`);

    assertHas(top, { function: 'descend', cause: 'cpu' });
    assert.ok(top.stack.some((frame) => frame.function === '(cut)'));
  });
}

test('WebAssembly frames', async () => {
  const { top } = await profileScenario('symbolization.js wasm');

  assertHas(top, { function: 'runKernel' });
  assert.ok(top.stack.some((frame) => frame.function === '(WebAssembly)'), JSON.stringify(top.stack));
});

// Returns each of the compiler's functions with the share of time that it was on the stack.
function computeInclusiveShares(stacks) {
  const inside = stacks.filter(({ frames }) => frames.includes('compileProject'));
  const total = sum(inside.map(({ us }) => us));
  const shares = new Map();
  for (const { frames, us } of inside) {
    for (const name of new Set(frames.map((frame) => frame.split('.').pop()))) shares.set(name, (shares.get(name) ?? 0) + us / total);
  }
  return shares;
}

function parseV8Profile({ nodes, samples, timeDeltas }) {
  const parents = new Map(nodes.flatMap((node) => (node.children ?? []).map((child) => [child, node])));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  return samples.map((id, i) => {
    const frames = [];
    for (let node = byId.get(id); node; node = parents.get(node.id)) frames.push(node.callFrame.functionName);
    return { frames, us: timeDeltas[i] };
  });
}

test('the TypeScript compiler: frames are symbolized, and agree with V8\'s own profiler', async (t) => {
  const directory = createTempDirectory();
  const target = await startWorkload('symbolization.js typescript', { flags: ['--cpu-prof', `--cpu-prof-dir=${directory}`, '--cpu-prof-name=v8'] });
  const profilers = [await attach(['-p', target.pid]), await attach(['-p', target.pid], FOLDED)];
  target.go();
  await target.message('done');
  const [report, folded] = await Promise.all(profilers.map((profiler) => profiler.stop()));
  target.process.stdin.end();
  await target.ended;
  const looplatShares = computeInclusiveShares(parseFolded(folded));
  const v8Shares = computeInclusiveShares(parseV8Profile(JSON.parse(fs.readFileSync(path.join(directory, 'v8')))));
  const top = [...v8Shares].filter(([name]) => /^[a-z]\w{8,}/.test(name) && !/Timer|Timeout/.test(name)).sort((a, b) => b[1] - a[1]).slice(0, 25);
  const differences = top.map(([name, share]) => Math.abs(share - (looplatShares.get(name) ?? 0)));
  const symbolizedShare = 1 - report.lost.unnamed_frames / report.capture.script_frames;

  t.diagnostic(`${(100 * symbolizedShare).toFixed(2)}% of ${report.capture.script_frames} frames symbolized; largest difference ${(100 * Math.max(...differences)).toFixed(1)} points`);
  assert.ok(findHotspot(report, 'compileProject'));
  assert.ok(symbolizedShare >= 0.99, String(symbolizedShare));
  assert.ok(Math.max(...differences) < 0.15, JSON.stringify(top.map(([name, share]) => [name, share, looplatShares.get(name)])));
});
