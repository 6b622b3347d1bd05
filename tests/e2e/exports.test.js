// Each export is read by an independent third-party tool.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { ROOT, assertNear, createTempDirectory, findHotspot, looplat, runJson, test } = require('./harness');
const { withPage } = require('./browser');

const RECORDING = path.join(ROOT, 'tests/recordings/version-1.looplat');

async function exportAs(name) {
  const file = path.join(createTempDirectory(), name);
  assert.equal((await looplat(['report', RECORDING, '-o', file])).status, 0);
  return file;
}

test('go tool pprof reads the profile and its labels', async () => {
  const file = await exportAs('stalls.pb.gz');
  const pprof = (...args) => execFileSync('go', ['tool', 'pprof', '-unit=ms', ...args, file], { encoding: 'utf8', stdio: 'pipe' });
  const offloaded = pprof('-top', '-tagfocus=verdict=offload');

  assertNear(Number(offloaded.match(/([\d.]+)ms +\S+ +deriveKey/)[1]), findHotspot(await runJson('report', RECORDING), 'deriveKey').total_ms, 0.02);
  assert.doesNotMatch(offloaded, /renderPage/);
  assert.match(pprof('-tags'), /cause: [^]*crypto[^]*thread: [^]*node \d+[^]*verdict: /);
});

for (const name of ['stalls.folded', 'stalls.cpuprofile', 'stalls.trace.json']) {
  test(`speedscope imports ${name}`, async () => {
    const file = await exportAs(name);

    await withPage(require.resolve('speedscope/dist/release/index.html'), async (page) => {
      await page.setInputFiles('input[type=file]', file);
      await page.getByText('Sandwich').click();
      await page.getByRole('columnheader', { name: 'Total', exact: true }).first().click();
      const row = page.locator('tr', { hasText: /deriveKey/ }).first();
      const share = Number((await row.innerText()).match(/\(([\d.]+)%\)/)[1]);

      assert.ok(share > 3, await row.innerText());
      assert.ok(await page.getByText('renderPage').count());
    });
  });
}
