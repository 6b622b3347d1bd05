// Runs the commands of docs/tutorial.md, as they are written there.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { Child, LOOPLAT, NODE, ROOT, createTempDirectory, test } = require('./harness');

test('the tutorial goes from a blocked server to a diff that confirms the fix', async () => {
  const tutorial = fs.readFileSync(path.join(ROOT, 'docs/tutorial.md'), 'utf8');
  const steps = [...tutorial.matchAll(/```sh\n([^]*?)```/g)].map(([, commands]) => commands).join('');
  const PATH = [path.dirname(LOOPLAT), path.dirname(NODE), process.env.PATH].join(':');
  const script = `sudo() { "$@"; }\n${steps}`;
  const run = await new Child('bash', ['-ec', script], { cwd: ROOT, env: { PATH, TMPDIR: createTempDirectory() } }).ended;

  assert.equal(run.status, 0, run.stderr);
  for (const line of [/^OFFLOAD +checksum/m, /^SLICE +priceTable/m, /^LEAVE /m, /^GONE +checksum/m, /^GONE +priceTable/m]) {
    assert.match(run.stdout, line);
  }
});
