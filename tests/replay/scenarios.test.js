// Each recording was made by an end-to-end test that passed. scripts/update-replay regenerates them.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { listScenarios, summarizeRecording } = require('./summary');

test('there are stored scenarios', () => assert.ok(listScenarios().length > 50));

for (const { name, recording, expected } of listScenarios()) {
  test(`replay of ${name}`, () => assert.deepEqual(summarizeRecording(recording), JSON.parse(fs.readFileSync(expected))));
}
