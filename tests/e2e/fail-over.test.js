'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { NODE, ROOT, assertExit, createTempDirectory, getWorkloadPath, looplat, test } = require('./harness');

const MODULES = path.join(ROOT, 'tests/node_modules');
const RUNNERS = {
  'node --test': [NODE, '--test', 'suite.spec.js'],
  jest: [NODE, `${MODULES}/jest/bin/jest.js`, '--config', '{}', '--cacheDirectory', 'cache'],
  vitest: [NODE, `${MODULES}/vitest/vitest.mjs`, 'run', '--globals'],
  mocha: [NODE, `${MODULES}/mocha/bin/mocha.js`, '--timeout', '0', 'suite.spec.js'],
  pytest: ['/usr/bin/python3', '-m', 'pytest', '-q'],
};

function runSuite(command, blockMs) {
  const cwd = createTempDirectory();
  fs.cpSync(getWorkloadPath('suite'), cwd, { recursive: true });
  return looplat(['--fail-over', '100ms', '--', ...command], { cwd, env: { BLOCK_MS: blockMs, NODE_PATH: MODULES } });
}

for (const [name, command] of Object.entries(RUNNERS)) {
  test(`--fail-over passes a clean suite and fails one that blocks, under ${name}`, async () => {
    const clean = await runSuite(command, 0);

    assert.equal(clean.status, 0, clean.stderr);
    assertExit(await runSuite(command, 500), 3, /was blocked for \d+ ms by compute_?[Ff]or .*suite.*over --fail-over 100 ms/);
  }, { isBuildIndependent: true });
}
