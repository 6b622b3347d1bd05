// Each way of getting looplat profiles a live process from outside the checkout.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { ROOT, assertHas, createTempDirectory, profileScenario, test } = require('../e2e/harness');

const run = (command, ...args) => execFileSync(command, args, { encoding: 'utf8' }).trim();
const buildPackage = (kind) => run(path.join(ROOT, 'scripts/package'), kind);

async function assertProfiles(binary) {
  const { top } = await profileScenario('multiprocess.js single', { profiler: { cwd: '/', wrapper: ['sh', '-c', 'shift; exec "$0" "$@"', binary] } });

  assertHas(top, { function: 'renderPage', verdict: 'slice' });
  assert.match(run(binary, '--version'), /^looplat \d+\.\d+\.\d+$/);
}

test('the .deb, with its manual, its completions and its unit', async () => {
  const [deb, root] = [buildPackage('deb'), createTempDirectory()];
  const binary = path.join(root, 'usr/bin/looplat');
  const complete = 'source "$0"; COMP_WORDS=(looplat serve --lis) COMP_CWORD=2; _looplat "$1"; echo "${COMPREPLY[@]}"';
  run('dpkg-deb', '--extract', deb, root);

  await assertProfiles(binary);
  assert.match(run('dpkg-deb', '--field', deb, 'Depends'), /libbpf1/);
  assert.match(run('zcat', path.join(root, 'usr/share/man/man1/looplat.1.gz')), /OVERHEAD/);
  assert.equal(run('bash', '-c', complete, path.join(root, 'usr/share/bash-completion/completions/looplat'), binary), '--listen');
  assert.ok(fs.existsSync(path.join(root, 'usr/lib/systemd/system/looplat@.service')));
});

test('the static binary', async () => {
  const binary = path.join(createTempDirectory(), 'looplat');
  fs.copyFileSync(buildPackage('static'), binary);

  assert.doesNotMatch(run('readelf', '--program-headers', binary), /INTERP/);
  await assertProfiles(binary);
});

test('the static binary runs a command as the sudo user, with or without an entry in /etc/passwd', () => {
  const [binary, etc] = [buildPackage('static'), createTempDirectory()];
  fs.writeFileSync(path.join(etc, 'passwd'), 'dana:x:4100:4100::/home/dana:/bin/sh\n');
  fs.writeFileSync(path.join(etc, 'group'), 'dana:x:4100:\nops:x:4200:lee,dana\nweb:x:4300:lee\n');
  fs.writeFileSync(path.join(etc, 'nsswitch.conf'), 'passwd: files systemd compat\ngroup: files systemd compat\n');
  const mountEtc = 'for file in passwd group nsswitch.conf; do mount --bind "$0/$file" "/etc/$file"; done; exec "$@"';
  const getIdentity = (id) => spawnSync('unshare', ['--mount', 'sh', '-ec', mountEtc, etc, binary, '--', 'sh', '-c', 'echo "identity: $(id -u), $(id -G), $HOME"'], {
    encoding: 'utf8',
    env: { PATH: process.env.PATH, HOME: '/root', SUDO_UID: id, SUDO_GID: id },
  }).output.join('');

  assert.match(getIdentity('4100'), /identity: 4100, 4100 4200, \/home\/dana$/m);
  assert.match(getIdentity('4101'), /identity: 4101, 4101, /);
});

test('make refuses an old libbpf before it compiles anything', () => {
  const directory = createTempDirectory();
  fs.writeFileSync(path.join(directory, 'libbpf.pc'), 'Name: libbpf\nDescription: BPF library\nVersion: 0.5.0\n');
  const { status, stderr } = spawnSync('make', ['-C', ROOT, `O=${directory}/build`], { encoding: 'utf8', env: { ...process.env, PKG_CONFIG_PATH: directory } });

  assert.equal(status, 2);
  assert.match(stderr, /needs libbpf 1\.0 or later, and this system has 0\.5\.0\. Use the static binary/);
  assert.ok(!fs.existsSync(path.join(directory, 'build')));
});

test('make install, from a clone', async () => {
  const [clone, prefix] = [createTempDirectory(), createTempDirectory()];
  run('git', 'clone', '--quiet', `file://${ROOT}`, clone);
  run('make', '-C', clone, '-j2', 'install', `PREFIX=${prefix}`, 'CFLAGS=-O0');

  await assertProfiles(path.join(prefix, 'bin/looplat'));
});
