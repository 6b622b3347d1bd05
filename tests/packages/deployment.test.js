// The files that deploy `looplat serve`. tests/vm/systemd.test.js runs the unit.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { ROOT, createTempDirectory, findFreePort, startServer, startWorkload, test, waitUntil } = require('../e2e/harness');
const { startServe } = require('../e2e/serve-client');

const readPackagingFile = (name) => fs.readFileSync(path.join(ROOT, 'scripts/packaging', name), 'utf8');
const readCapabilities = (pid) => fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/CapEff:\t(\w+)/)[1];

test('the unit and the DaemonSet grant each capability that looplat keeps as root', async () => {
  const unitNames = readPackagingFile('looplat@.service').match(/(?<=CAP_)\w+/g);
  const { pid } = await startWorkload('turns.js idle');
  const limited = await startServe(['-p', pid], { wrapper: ['setpriv', `--bounding-set=-all,${unitNames.map((name) => `+${name.toLowerCase()}`)}`] });
  const unlimited = await startServe(['-p', pid]);

  assert.deepEqual(readPackagingFile('daemonset.yaml').match(/add: \[(.*)\]/)[1].split(', '), unitNames);
  assert.equal(readCapabilities(limited.pid), readCapabilities(unlimited.pid));
});

test('the image gets every source, and nothing that was built on the host', () => {
  const context = createTempDirectory();
  const sources = [...readPackagingFile('Dockerfile').matchAll(/^COPY (?!--from)(.*) \S+$/gm)].flatMap(([, names]) => names.split(' '));
  execFileSync('cp', ['-r', ...sources, context], { cwd: ROOT });

  assert.deepEqual(['build', 'LICENSE', 'scripts/package'].map((name) => fs.existsSync(path.join(context, name))), [false, true, true]);
  assert.match(execFileSync('make', ['-C', context, '--dry-run', 'install'], { encoding: 'utf8' }), /-c bpf\/looplat\.bpf\.c/);
});

test('the static binary serves', async () => {
  const binary = execFileSync(path.join(ROOT, 'scripts/package'), ['static'], { encoding: 'utf8' }).trim();
  const { pid } = await startWorkload('turns.js idle');
  for (const host of ['', 'localhost', '127.0.0.1']) {
    const port = await findFreePort();
    const server = await startServer(port, binary, ['serve', '-p', pid, '--listen', `${host}:${port}`]);
    await waitUntil(async () => /^looplat_loops{.*} 1$/m.test(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()));
    server.process.kill('SIGTERM');
    assert.equal((await server.ended).status, 0, server.stderr);
  }
}, { timeoutMs: 600_000 });
