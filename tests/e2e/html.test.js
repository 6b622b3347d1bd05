'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { ROOT, createTempDirectory, looplat, record, test } = require('./harness');
const { withPage } = require('./browser');

const RECORDING = path.join(ROOT, 'tests/recordings/version-1.looplat');
const SCENARIOS = path.join(ROOT, 'tests/replay/scenarios');
const findScenario = (prefix) => path.join(SCENARIOS, fs.readdirSync(SCENARIOS).find((name) => name.startsWith(prefix) && name.endsWith('.looplat')));
const POOL_STARVED = findScenario('pool-async-pbkdf2-starves');
const STOPPED = findScenario('status-a-process-that-is-stopped');
const readPixels = (page, id) => page.locator(id).evaluate((canvas) => canvas.toDataURL());

async function writeReport(recording) {
  const file = path.join(createTempDirectory(), 'report.html');
  await looplat(['report', recording, '-o', file]);
  return file;
}

const withReport = async (recording, body, options) => withPage(await writeReport(recording), body, options);

test('the page starts with the status, and has a card for each hotspot', () => withReport(RECORDING, async (page) => {
  assert.match(await page.innerText('header'), /^node \d+ BLOCKED\s+8 stalls in/);
  assert.match(await page.locator('.card', { hasText: 'renderPage' }).innerText(), /SLICE[^]*incident\.js:\d+[^]*5 runs[^]*slices of/);
  assert.match(await page.innerText('#histogram'), /to 100 ms/);
}));

test('the flame graph follows a hotspot or a stall, and is searched, all by keyboard', () => withReport(RECORDING, async (page) => {
  const press = async (selector, ...keys) => {
    for (const key of keys) await page.press(selector, key);
  };

  await page.fill('#search', 'RENDERpage');
  assert.match(await page.innerText('#matches'), /^\d\d% matches/);
  await press('.card:has-text("renderPage") button', 'Enter');
  assert.equal(await page.innerText('#scope'), 'renderPage');
  assert.match(await page.innerText('#matches'), /^100% matches; \d\d% of all busy time$/);
  await press('#flame-graph', 'ArrowDown');
  assert.match(await page.innerText('#frame'), /^processTimers/);

  await press('#timeline', ...Array(6).fill('ArrowRight'));
  assert.match(await page.innerText('#span'), /^\d\d:\d\d:\d\d\.\d+ UTC, node \d+: \d+ ms, deriveKey/);
  assert.match(await page.innerText('#matches'), /^0\.0% matches; \d\d% of all busy time$/);
  const unfiltered = await readPixels(page, '#timeline');
  await press('#timeline', '+');
  assert.notEqual(await readPixels(page, '#timeline'), unfiltered);
  await press('#timeline', '0');
  assert.equal(await readPixels(page, '#timeline'), unfiltered);
}));

// Splits the text report into cells and paragraphs. The page has no label for a column of the histogram.
function listFacts(text) {
  const unwrapped = text.replace(/^ +turn length.*$/m, '').replace(/^(.*): ([A-Z-]+)(?= {2}|$)/m, '$1  $2');
  return unwrapped.split(/\n| {2,}|█+/).map((fact) => fact.replaceAll('`', '').trim()).filter(Boolean);
}

test('the page states every fact of the text report, and fits 390 px, for each status', async () => {
  const recordings = {
    blocked: findScenario('attribution-express'),
    'pool-starved': POOL_STARVED,
    saturated: findScenario('status-a-burst'),
    'cpu-starved': findScenario('cpu-starvation-a-healthy-server-under'),
    stopped: STOPPED,
    healthy: findScenario('status-a-long-lived'),
    'start-up': findScenario('multiprocess-a-shell-wrapper'),
    callbacks: findScenario('pool-callbacks'),
  };

  await withReport(RECORDING, async (page) => {
    for (const [topic, recording] of Object.entries(recordings)) {
      const text = (await looplat(['report', recording])).stdout;
      await page.goto(pathToFileURL(await writeReport(recording)).href);
      const pageText = (await page.innerText('body')).replace(/\s+/g, ' ').toLowerCase();
      // A path that the text shortens is whole in the page.
      const missing = listFacts(text).flatMap((fact) => fact.split('…')).filter((fact) => !pageText.includes(fact.toLowerCase()));

      assert.ok(text.toLowerCase().includes(topic), topic);
      assert.deepEqual(missing, [], topic);
      assert.ok(!pageText.includes('`'), topic);
      assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 390, topic);
    }
  }, { viewport: { width: 390, height: 800 } });
});

test('a click anywhere on a low card selects it, with the graphs in view; reset undoes everything', () => withReport(findScenario('attribution-express'), async (page) => {
  const initialTimeline = await readPixels(page, '#timeline');
  await page.click('.card:has-text("spinFor") .advice');

  assert.equal(await page.innerText('#scope'), 'spinFor');
  assert.ok((await page.locator('#timeline').boundingBox()).y >= 0);
  await page.fill('#search', 'frameworks.js:39');
  assert.match(await page.innerText('#matches'), /^(9\d|100)% matches/);
  await page.fill('#search', 'frameworks.js:38');
  assert.match(await page.innerText('#matches'), /^0\.0% matches; \d\d% of all busy time/);
  await page.press('#timeline', '+');
  await page.click('#reset');
  assert.equal(await page.innerText('#scope'), 'all stall time');
  assert.equal(await readPixels(page, '#timeline'), initialTimeline);
}, { viewport: { width: 1280, height: 700 } }));

test('the timeline has tooltips, keys for lanes and the longest stall, and a drag selects nothing', () => withReport(POOL_STARVED, async (page) => {
  const { x, y, width } = await page.locator('#timeline').boundingBox();
  await page.mouse.move(x + width * 0.4, y + 50);
  assert.match(await page.innerText('#tooltip'), /pool thread \d+ of \d+: \d+ ms, hashPassword/);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.4 + 10, y + 50);
  await page.mouse.up();
  assert.equal(await page.innerText('#span'), '');

  await page.press('#timeline', 'l');
  assert.match(await page.innerText('#span'), /UTC, node \d+/);
  await page.press('#timeline', 'ArrowDown');
  assert.match(await page.innerText('#span'), /UTC, pool thread/);

  await page.selectOption('#overview', 'all stall time');
  await page.fill('#search', 'PBKDF2Traits');
  assert.match(await page.innerText('#matches'), /^0\.0% matches; \d\d% of all busy time/);
  await page.hover('#flame-graph', { position: { x: 5, y: 5 } });
  assert.match(await page.innerText('#tooltip'), /^all: /);
}));

test('an empty panel says so', () => withReport(STOPPED, async (page) => {
  assert.equal(await page.locator('main .empty:visible').count(), 3);
}));

test('a hotspot within the budget is not red, and says why', () => withReport(findScenario('status-a-burst'), async (page) => {
  assert.match(await page.locator('.card.none').first().innerText(), /^slice, if it grows[^]*together they are most of the load/);
}));

test('the dark theme follows the system, and can be switched', () => withReport(RECORDING, async (page) => {
  const getBackgroundColor = () => page.evaluate('getComputedStyle(document.body).backgroundColor');

  assert.equal(await getBackgroundColor(), 'rgb(20, 23, 28)');
  await page.click('#theme');
  assert.equal(await getBackgroundColor(), 'rgb(255, 255, 255)');
}, { colorScheme: 'dark' }));

test('a hostile function name is escaped in the page', async () => {
  await withReport((await record('symbolization.js hostile')).file, async (page) => {
    assert.match(await page.innerText('#cards'), /<\/script><img .*onerror=/);
    assert.equal(await page.locator('img').count(), 0);
  });
});
