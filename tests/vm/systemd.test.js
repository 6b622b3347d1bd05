// Runs the packaged unit and the static binary under Debian's systemd, in a guest.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { ROOT, createTempDirectory, test } = require('../e2e/harness');
const { bootGuest, fetchDebianKernel, runScript } = require('./vm');

const CAP_CHECKPOINT_RESTORE = 40n;

function buildRootArchive() {
  const [root, archive] = [path.join(ROOT, 'build/guests/systemd-amd64'), path.join(createTempDirectory(), 'root.tar')];
  runScript('sysroot', 'amd64', root, 'systemd', 'redis-server');
  execFileSync('tar', ['-cf', archive, '-C', root, '--exclude=./usr/share', '--exclude=gconv', '--exclude=perl*', '.']);
  return archive;
}

test('looplat@redis-server serves, records, restarts after a crash and stops', async () => {
  const files = {
    init: path.join(__dirname, 'systemd-init'),
    'systemd-check': path.join(__dirname, 'systemd-check'),
    'looplat@.service': path.join(ROOT, 'scripts/packaging/looplat@.service'),
    'root.tar': buildRootArchive(),
  };
  const output = await bootGuest({ architecture: 'amd64', kernel: fetchDebianKernel('amd64', '6.1'), files, parameters: 'loglevel=1', logName: 'systemd' });
  const reports = [...output.matchAll(/^file: \S+\/(\w+)(-\w+)?\.looplat ({.*})/gm)].map(([, kind, time, json]) => ({ kind, time, ...JSON.parse(json) }));
  const hasStall = (expectedKind) => reports.some(({ kind, time, stalls }) => kind === expectedKind && time && stalls.some(({ ms }) => ms > 1900));

  assert.equal(output.match(/^looplat_loops{cgroup="\/system.slice\/redis.service",program="redis[^"]*"} 1/gm)?.length, 2, output);
  assert.equal(BigInt(`0x${output.match(/^CapEff:\t(\w+)/m)[1]}`) >> CAP_CHECKPOINT_RESTORE & 1n, 1n);
  assert.match(output, /^Result=success\r?\nActiveState=inactive/m);
  assert.ok(hasStall('stall') && hasStall('recent'), output);
}, { timeoutMs: 600_000 });
