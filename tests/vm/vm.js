// Builds initramfs images, and boots kernels with two CPUs under software emulation.
'use strict';
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { Child, ROOT, createTempDirectory } = require('../e2e/harness');

const MACHINES = {
  // With a host thread for each CPU, QEMU 7.2 can execute an int3 that the kernel's code patching has
  // already replaced. The guest then panics, with or without looplat.
  amd64: { package: 'static', qemu: ['qemu-system-x86_64', '-cpu', 'Nehalem', '-accel', 'tcg,thread=single'], console: 'ttyS0' },
  // Pointer authentication with QEMU's own algorithm, which it emulates much faster than QARMA.
  arm64: {
    package: 'arm64', qemu: ['qemu-system-aarch64', '-machine', 'virt', '-cpu', 'max,pauth-impdef=on,sve=off,sme=off', '-accel', 'tcg'], console: 'ttyAMA0',
  },
};

const runScript = (name, ...args) => execFileSync(path.join(ROOT, 'scripts', name), args, { encoding: 'utf8' }).trim();

function unpackPackages(architecture, name, ...packages) {
  const root = path.join(ROOT, `build/guests/${name}-${architecture}`);
  runScript('sysroot', architecture, root, ...packages);
  return root;
}

function fetchDebianKernel(architecture, version) {
  const directory = path.join(unpackPackages(architecture, version, `^linux-image-${version}\\.[0-9].*-cloud-${architecture}$`), 'boot');
  return path.join(directory, fs.readdirSync(directory).find((name) => name.startsWith('vmlinuz')));
}

// musl, libuv and libgcc for arm64.
const fetchMuslSysroot = () => unpackPackages('arm64', 'musl', 'musl-dev', 'libuv1-dev');

// `files` maps paths in the guest to paths on the host. GUEST_LOOPLAT names another static binary.
function buildInitramfs(architecture, files) {
  const [root, image] = [createTempDirectory(), path.join(createTempDirectory(), 'initramfs')];
  const commonFiles = {
    'bin/looplat': process.env.GUEST_LOOPLAT ?? runScript('package', MACHINES[architecture].package),
    'common.sh': path.join(__dirname, 'common.sh'),
    workloads: path.join(ROOT, 'tests/workloads'),
  };
  execFileSync('cp', ['-aT', unpackPackages(architecture, 'base', 'busybox-static', 'libstdc++6', 'libatomic1', 'libcap2-bin'), root]);
  fs.symlinkSync('busybox', path.join(root, 'bin/sh'));
  for (const [destination, source] of Object.entries({ ...commonFiles, ...files })) fs.cpSync(source, path.join(root, destination), { recursive: true });
  execFileSync('sh', ['-c', 'find . | cpio --quiet -o -H newc >"$0"', image], { cwd: root });
  return image;
}

// Returns the console's output, which is also saved as build/guests/`logName`.log.
async function bootGuest({ architecture, kernel, files, parameters, logName }) {
  const { qemu: [qemu, ...machine], console: device } = MACHINES[architecture];
  const guest = new Child(qemu, [
    ...machine, '-smp', 2, '-m', '3G', '-nic', 'none', '-display', 'none', '-serial', 'stdio', '-no-reboot',
    '-kernel', kernel, '-initrd', buildInitramfs(architecture, files), '-append', `console=${device} panic=-1 ${parameters}`,
  ]);
  guest.process.stdout.pipe(fs.createWriteStream(path.join(ROOT, `build/guests/${logName}.log`)));
  const { stdout, stderr } = await guest.ended;
  return stdout + stderr;
}

module.exports = { bootGuest, fetchDebianKernel, fetchMuslSysroot, runScript };
