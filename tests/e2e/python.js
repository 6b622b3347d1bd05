// The Python under test.
'use strict';
const { spawnSync } = require('node:child_process');
const { test: plainTest } = require('node:test');
const { test } = require('./harness');

const PYTHON = process.env.TARGET_PYTHON ?? '/usr/bin/python3';

// Returns a function like test(), which reports a skip if the package `name` is not installed.
function createTestWithPackage(name) {
  if (spawnSync(PYTHON, ['-c', `import ${name}`]).status === 0) return test;
  return (title) => plainTest(title, { skip: `${PYTHON} has no ${name}` });
}

module.exports = { PYTHON, createTestWithPackage };
