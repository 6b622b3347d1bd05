// Runs scripts/deps against mocks of dpkg and APT.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { ROOT, createTempDirectory, test } = require('../e2e/harness');

// Returns the packages that it installs. APT knows `available` only after an update.
function listInstalledPackages({ available, missing }) {
  const directory = createTempDirectory();
  const mocks = {
    'dpkg-query': `case $3 in ${missing.join('|')}) exit 1 ;; esac; echo installed`,
    'apt-cache': `[ -e updated ] && case $2 in ${available.join('|')}) echo "Package: $2" ;; esac`,
    'apt-get': 'if [ $1 = update ]; then touch updated; else shift 3; echo "$@" >installed; fi',
  };
  for (const [name, script] of Object.entries(mocks)) fs.writeFileSync(path.join(directory, name), `#!/bin/sh\ncd ${directory}\n${script}\n`, { mode: 0o755 });
  fs.writeFileSync(path.join(directory, 'installed'), '');
  // The script writes /usr/sbin/policy-rc.d.
  execFileSync('unshare', ['--mount', 'sh', '-c', 'mount -t tmpfs tmpfs /usr/sbin && "$0"', path.join(ROOT, 'scripts/deps')], {
    env: { PATH: `${directory}:/usr/bin:/bin` },
  });
  return fs.readFileSync(path.join(directory, 'installed'), 'utf8').trim();
}

test('bpftool comes from its own package or, where there is none, from the generic kernel\'s tools', () => {
  const missing = ['bpftool', 'linux-tools-*'];

  assert.equal(listInstalledPackages({ available: ['bpftool', 'linux-tools-generic'], missing }), 'bpftool');
  assert.equal(listInstalledPackages({ available: ['linux-tools-generic'], missing }), 'linux-tools-generic');
  assert.equal(listInstalledPackages({ available: ['linux-tools-generic'], missing: ['bpftool'] }), '');
});
