'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const esbuild = require('esbuild');
const ts = require('typescript');
const { LOOPLAT, NOBODY, assertHas, attach, createTempDirectory, profileScenario, profileTarget, startWorkload, test } = require('./harness');

const SOURCES = {
  'src/prices.ts': `interface Order { id: number }

// The types and this comment vanish, so the lines move.
export function priceOrders(orders: Order[]): number {
  let total: number = orders.length;
  for (let i = 0; i < 30_000_000; i++) total = (Math.imul(total, 33) + i) % 1000003;
  return total;
}
export function job(): number { return priceOrders([]) + 1; }
`,
  'src/uses-library.ts': `import { crunch } from 'cruncher';

export function job(): number {
  return crunch() + 1;
}
`,
  'node_modules/cruncher/index.js': `exports.crunch = function crunch() {
  let total = 1;
  for (let i = 0; i < 30000000; i++) total = (Math.imul(total, 33) + i) % 1000003;
  return total;
};
`,
};
const ORIGINAL = { function: 'priceOrders', file: /\/src\/prices\.ts$/, line: 6 };

function createProject(extraSources = {}) {
  const root = createTempDirectory();
  for (const [name, text] of Object.entries({ ...SOURCES, ...extraSources })) {
    fs.mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
    fs.writeFileSync(path.join(root, name), text);
  }
  return root;
}

function buildWithTsc(options = { sourceMap: true }) {
  const root = createProject();
  ts.createProgram([path.join(root, 'src/prices.ts')], { outDir: path.join(root, 'dist'), target: ts.ScriptTarget.ES2020, module: ts.ModuleKind.CommonJS, noLib: true, types: [], ...options }).emit();
  return path.join(root, 'dist/prices.js');
}

function buildWithEsbuild(entry, sourcemap = true, extraSources = {}) {
  const root = createProject(extraSources);
  const outfile = path.join(root, 'dist/bundle.js');
  esbuild.buildSync({ entryPoints: [path.join(root, entry)], outfile, bundle: true, minify: true, platform: 'node', sourcemap });
  return outfile;
}

function editFile(file, edit) {
  fs.writeFileSync(file, edit(fs.readFileSync(file, 'utf8')));
}

const editMap = (file, edit) => editFile(`${file}.map`, (text) => JSON.stringify(edit(JSON.parse(text))));
const startModule = (file) => startWorkload(`run_generated_module.js run ${file}`);
const profile = (file, options) => profileScenario(`run_generated_module.js run ${file}`, options);

test('tsc, with an external and an inline map', async () => {
  assertHas((await profile(buildWithTsc())).top, ORIGINAL);
  assertHas((await profile(buildWithTsc({ inlineSourceMap: true }))).top, ORIGINAL);
});

test('minified esbuild output, with an external and an inline map', async () => {
  assertHas((await profile(buildWithEsbuild('src/prices.ts'))).top, ORIGINAL);
  assertHas((await profile(buildWithEsbuild('src/prices.ts', 'inline'))).top, ORIGINAL);
});

test('a map with a BOM and CRLF line ends', async () => {
  const file = buildWithTsc();
  fs.writeFileSync(`${file}.map`, `\uFEFF${JSON.stringify(JSON.parse(fs.readFileSync(`${file}.map`)), null, 2).replaceAll('\n', '\r\n')}\r\n`);

  assertHas((await profile(file)).top, ORIGINAL);
}, { isBuildIndependent: true });

test('bundled node_modules are library code, unless --app says otherwise', async () => {
  const file = buildWithEsbuild('src/uses-library.ts');

  assertHas((await profile(file)).top, { function: 'job', file: /uses-library\.ts$/, line: 4 });
  assertHas((await profile(file, { args: ['--app', 'node_modules/cruncher'] })).top, { function: /crunch$/, file: /cruncher\/index\.js$/, line: 3 });
});

const INVALID_MAPS = {
  missing: [(map) => fs.rmSync(map), /No such file/],
  malformed: [(map) => fs.writeFileSync(map, '{"version":3,"mappings":'), /source map/],
  stale: [(map) => fs.copyFileSync(`${buildWithEsbuild('src/uses-library.ts')}.map`, map), /another version/],
  'a FIFO': [(map) => fs.rmSync(map) ?? execFileSync('mkfifo', [map]), /not a regular file/],
  'a device': [(map) => fs.rmSync(map) ?? fs.symlinkSync('/dev/zero', map), /not a regular file/],
  'unreadable for the target\'s user': [(map) => fs.chmodSync(map, 0o600), /Permission denied/],
  'a link out of the target\'s root': [(map) => fs.renameSync(map, `${map}.real`) ?? fs.symlinkSync(`/proc/${process.pid}/root${map}.real`, map), /source map/],
};

for (const [fault, [invalidate, note]] of Object.entries(INVALID_MAPS)) {
  test(`a map that is ${fault} leaves generated positions and a note`, async () => {
    const file = buildWithTsc();
    invalidate(`${file}.map`);
    const { report, top } = await profile(file, { env: { RUN_AS: NOBODY } });

    assertHas(top, { function: 'priceOrders', file });
    assert.match(report.notes.join(), note);
  }, { isBuildIndependent: true });
}

// Returns a bundle in which `insertedCode` follows 2,000 other functions and precedes priceOrders.
function buildLargeBundle(insertedCode = '', sourcemap = true) {
  const handlers = Array.from({ length: 2000 }, (_, index) => `globalThis.handler${index} = (request) => request.body + ${index};\n`);
  return buildWithEsbuild('src/main.ts', sourcemap, {
    'src/main.ts': "import './handlers'; import './feature'; export { job } from './prices';",
    'src/handlers.ts': handlers.join(''),
    'src/feature.ts': insertedCode,
  });
}

test('a map that differs only near the hot function is not used for it', async () => {
  const file = buildLargeBundle();
  const newer = buildLargeBundle("function newFeature(user) { return user.permissions.includes('administrator') ? JSON.stringify(user.profile) : undefined; } globalThis.feature = newFeature;");
  fs.copyFileSync(`${newer}.map`, `${file}.map`);
  const { report, top } = await profile(file);

  assertHas(top, { function: /^\w+:1:\d+$/, file });
  assert.doesNotMatch(JSON.stringify(report), /newFeature|feature\.ts/);
  assert.match(report.notes.join(), /another version/);
}, { isBuildIndependent: true });

// The inserted function has the same tokens as the hot one, so the map alone shows no difference.
test('after a deploy, the map is used only for code that precedes the first change', async () => {
  const sameTokens = SOURCES['src/prices.ts'].replace('priceOrders(orders', 'newFeature(orders').replace('priceOrders([])', 'newFeature([])').replace('33', '35');
  async function profileAfterDeploy(newSource) {
    const file = buildWithEsbuild('src/prices.ts');
    const target = await startModule(file);
    const newer = buildWithEsbuild('src/prices.ts', true, { 'src/prices.ts': newSource });
    for (const suffix of ['', '.map']) fs.copyFileSync(newer + suffix, file + suffix);
    return { file, ...await profileTarget(target) };
  }
  const { file, report, top } = await profileAfterDeploy(sameTokens);

  assertHas(top, { file });
  assert.doesNotMatch(JSON.stringify(report), /newFeature/);
  assert.match(report.notes.join(), /another version/);
  assertHas((await profileAfterDeploy(SOURCES['src/prices.ts'].replace('+ 1;', '+ 2;'))).top, ORIGINAL);
}, { isBuildIndependent: true });

test('a map with a segment for each character, or with misplaced segments elsewhere', async () => {
  const file = buildWithTsc();
  const lines = fs.readFileSync(file, 'utf8').split('\n').slice(0, -1);
  // Every segment maps to line 6.
  editMap(file, (map) => ({ ...map, mappings: lines.map((line, index) => `${index ? 'AAAA' : 'AAKA'}${',CAAA'.repeat(line.length - 1)}`).join(';') }));
  const perCharacter = await profile(file);
  const bundle = buildWithEsbuild('src/prices.ts');
  editFile(bundle, (code) => `// ${'x'.repeat(2000)}\n${code}`);
  editMap(bundle, (map) => ({ ...map, mappings: `${'E,'.repeat(1000)}E;${map.mappings}` }));

  assertHas(perCharacter.top, ORIGINAL);
  assert.doesNotMatch(perCharacter.report.notes.join(), /source map/);
  assertHas((await profile(bundle)).top, ORIGINAL);
}, { isBuildIndependent: true });

test('a source in the ignoreList is library code', async () => {
  const file = buildWithEsbuild('src/uses-library.ts');
  editMap(file, (map) => ({ ...map, sources: ['webpack://@shop/api/./vendor/cruncher.js', 'webpack://@shop/api/./src/my%20job.ts'], ignoreList: [0] }));

  assertHas((await profile(file)).top, { function: 'job', file: 'src/my job.ts', line: 4 });
}, { isBuildIndependent: true });

test('evaluated code is named by its sourceURL, and mapped by a percent-encoded map', async () => {
  const file = buildWithTsc();
  const code = fs.readFileSync(file, 'utf8').replace(/\n\/\/# .*/, '');
  const evaluate = (comments) => {
    fs.writeFileSync(file, `'use strict'; eval(${JSON.stringify(`{${code}${comments}\n}`)});`);
    return profile(file);
  };
  const map = encodeURIComponent(fs.readFileSync(`${file}.map`, 'utf8'));

  assertHas((await evaluate('//# sourceURL=webpack://shop/./src/prices.js?')).top, { function: 'priceOrders', file: 'src/prices.js' });
  assertHas((await evaluate(`//@ sourceMappingURL=data:application/json,${map}`)).top, ORIGINAL);
});

test('minified code without a map gets a column, and one note', async () => {
  const file = buildLargeBundle('', false);
  const { report, top } = await profile(file);
  const [name, line, column] = top.function.split(':');
  const text = fs.readFileSync(file, 'utf8').split('\n')[line - 1];

  assert.match(text.slice(column - 1 - name.length), new RegExp(`^${name.replaceAll('$', '\\$')}\\(\\w+\\)\\{[^}]*3e7`));
  assert.equal(report.notes.filter((note) => note.includes('--sourcemap')).length, 1);
}, { isBuildIndependent: true });

test('four processes share a 100 MB map', async () => {
  const file = buildWithEsbuild('src/prices.ts');
  editFile(file, (code) => `\n${code}`);
  editMap(file, (map) => ({ ...map, sourcesContent: ['x'.repeat(40e6)], mappings: `${'CAAA,'.repeat(12e6)}CAAA;${map.mappings}` }));
  const targets = await Promise.all([1, 2, 3, 4].map(() => startModule(file)));
  const profiler = await attach(['-p', targets.map((target) => target.pid).join()]);
  for (const target of targets) target.go();
  await Promise.all(targets.map((target) => target.message('done')));
  const peakKb = Number(fs.readFileSync(`/proc/${profiler.pid}/status`, 'utf8').match(/VmHWM:\s+(\d+)/)[1]);
  const report = await profiler.stop();

  assertHas(report.hotspots.find((hotspot) => hotspot.function === 'priceOrders'), ORIGINAL);
  assert.equal(report.lost.events, 0);
  // AddressSanitizer keeps freed memory in quarantine.
  assert.ok(peakKb < 200_000 || fs.readFileSync(LOOPLAT).includes('__asan_init'), `the peak RSS is ${peakKb} kB`);
}, { isBuildIndependent: true, causesCpuWait: true });
