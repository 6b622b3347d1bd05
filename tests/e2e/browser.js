'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');

// Opens a file in headless Chromium, offline. Fails if the page throws or raises a dialog.
async function withPage(file, body, options = {}) {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: ['--enable-unsafe-swiftshader'] });
  try {
    const page = await browser.newPage({ offline: true, viewport: { width: 1280, height: 860 }, ...options });
    const errors = [];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('dialog', (dialog) => errors.push(dialog.message()) && dialog.dismiss());
    const start = performance.now();
    await page.goto(pathToFileURL(file).href);
    const result = await body(page, performance.now() - start);
    assert.deepEqual(errors, []);
    return result;
  } finally {
    await browser.close();
  }
}

module.exports = { withPage };
