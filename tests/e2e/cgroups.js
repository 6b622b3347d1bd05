// Creates a cgroup for a test's own children, under whichever version controls the CPU here.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { registerCleanup } = require('./harness');

const V1_ROOT = '/sys/fs/cgroup/cpu';

// Under v1 the new cgroup is a child of the runner's, whose limits still apply. Under v2 a cgroup
// that contains processes cannot delegate the CPU controller, so it is a child of the root.
function getParentDirectory(isV1) {
  if (!isV1) return '/sys/fs/cgroup';
  const [, ownPath] = fs.readFileSync('/proc/self/cgroup', 'utf8').match(/^\d+:(?:\w+,)*cpu(?:,\w+)*:(.*)$/m);
  const directory = path.join(V1_ROOT, ownPath);
  // A container without a cgroup namespace has its own cgroup mounted as the root.
  return fs.existsSync(directory) ? directory : V1_ROOT;
}

// Call it before starting the children, so that it is removed after they have ended.
function createCgroup() {
  const isV1 = fs.existsSync(path.join(V1_ROOT, 'cpu.cfs_quota_us'));
  const directory = fs.mkdtempSync(path.join(getParentDirectory(isV1), 'looplat-test-'));
  const write = (file, value) => fs.writeFileSync(path.join(directory, file), String(value));
  registerCleanup(async () => {
    while (fs.readFileSync(path.join(directory, 'cgroup.procs')).length) await sleep(20);
    fs.rmdirSync(directory);
  });
  return {
    directory,
    add: (pid) => write('cgroup.procs', pid),
    setQuota: (us) => write(isV1 ? 'cpu.cfs_quota_us' : 'cpu.max', us),
  };
}

module.exports = { createCgroup };
