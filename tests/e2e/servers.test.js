// Servers as Debian ships them: stripped, and without frame pointers.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const {
  Child, ROOT, assertExit, assertHas, assertNear, assertNothingToFix, attach, createTempDirectory, findFreePort, findLineNumber,
  getWorkloadPath, looplat, profileUnderLoad, startServer, test,
} = require('./harness');

const wrk = (port, route = '/', ...options) => ['wrk', '-t1', '-c64', '-d2s', ...options, `http://127.0.0.1:${port}${route}`];

async function assertHealthy(server, load) {
  const report = await profileUnderLoad(server, load);

  assert.ok(report.loops[0].turns > 100);
  assertNothingToFix(report);
}

async function startNginx() {
  const [port, root] = [await findFreePort(), createTempDirectory()];
  fs.writeFileSync(path.join(root, 'index.html'), 'ok');
  fs.writeFileSync(path.join(root, 'large.html'), crypto.randomBytes(2 << 20).toString('hex'));
  fs.writeFileSync(path.join(root, 'nginx.conf'), `daemon off; worker_processes 2; pid ${root}/pid; events {}
    http { access_log off; gzip on; server { listen 127.0.0.1:${port}; root ${root}; } }`);
  return { port, server: await startServer(port, 'nginx', ['-c', path.join(root, 'nginx.conf'), '-e', 'stderr']) };
}

test('Redis: KEYS over a million keys agrees with SLOWLOG, and healthy load has nothing to fix', async () => {
  const port = await findFreePort();
  const server = await startServer(port, 'redis-server', ['--port', port, '--bind', '127.0.0.1', '--save', '', '--enable-debug-command', 'local']);
  const redis = (...args) => JSON.parse(execFileSync('redis-cli', ['-p', port, '--json', ...args]));
  await assertHealthy(server, ['redis-benchmark', '-p', port, '-t', 'set,get', '-n', 100_000, '-q']);
  redis('debug', 'populate', 1e6);
  await sleep(300);
  const report = await profileUnderLoad(server, ['redis-cli', '-p', port, 'keys', '*none*']);
  const [top] = report.hotspots;
  const [[, , slowUs]] = redis('slowlog', 'get', 1);

  assert.ok(top.stack.some((frame) => frame.function === 'keysCommand'), JSON.stringify(top.stack));
  assertHas(top, { function: 'keysCommand', cause: 'cpu' });
  assertNear(top.run_ms.max, slowUs / 1000, 0.05);
});

test('nginx: a worker that gzips a large response is in zlib, and healthy load has nothing to fix', async () => {
  const { port, server } = await startNginx();
  await assertHealthy(server, wrk(port));
  const report = await profileUnderLoad(server, wrk(port, '/large.html', '-c1', '-d1s', '-H', 'Accept-Encoding: gzip'));

  assertHas(report.hotspots[0], { cause: 'zlib', verdict: 'offload', function: /^nginx\+0x[0-9a-f]+$/ });
  assert.ok(report.hotspots[0].stack.some((frame) => frame.function === 'deflate'));
  assert.deepEqual(report.loops.map((loop) => loop.pid !== server.pid), [true, true]);
});

test('HAProxy: healthy load has nothing to fix', async () => {
  const [{ port: origin }, port, file] = [await startNginx(), await findFreePort(), path.join(createTempDirectory(), 'haproxy.cfg')];
  fs.writeFileSync(file, `global\nmaxconn 500\nlisten server\nmode http\nbind 127.0.0.1:${port}\nserver origin 127.0.0.1:${origin}\n`);

  await assertHealthy(await startServer(port, 'haproxy', ['-db', '-f', file]), wrk(port));
});

async function startTokio() {
  const [port, project] = [await findFreePort(), path.join(ROOT, 'build/tokio')];
  const debian = ['source.crates-io.replace-with="debian"', 'source.debian.directory="/usr/share/cargo/registry"'];
  fs.cpSync(getWorkloadPath('tokio'), project, { recursive: true, preserveTimestamps: true });
  execFileSync('/usr/bin/cargo', ['build', '--quiet', '--release', '--offline', ...debian.flatMap((line) => ['--config', line])], {
    cwd: project, env: { PATH: '/usr/bin', CARGO_HOME: project },
  });
  return { port, server: await startServer(port, path.join(project, 'target/release/server'), [port]) };
}

test('tokio: block_in_place and spawn_blocking are not stalls', async () => {
  const { port, server } = await startTokio();
  const profiler = await attach(['-p', server.pid]);
  await new Child('wrk', wrk(port, '/', '-d1s').slice(1)).ended;
  for (const route of ['in-place', 'blocking', 'in-place', 'blocking', 'in-place', 'blocking']) await fetch(`http://127.0.0.1:${port}/${route}`);
  const report = await profiler.stop();

  assertNothingToFix(report);
  assert.ok(report.stalls.every((stall) => stall.ms < 150), JSON.stringify(report.stalls));
});

test('a process is named by its program, not by the thread of its loop', async () => {
  const { server } = await startTokio();

  assert.match((await looplat(['-p', server.pid, '-d', 1])).stdout, new RegExp(`^server ${server.pid}:`));
});

test('tokio: std::thread::sleep and a Mutex in a task are named, and a parked worker is idle', async () => {
  const { port, server } = await startTokio();
  await assertHealthy(server, wrk(port));
  const profiler = await attach(['-p', server.pid]);
  await new Child('wrk', wrk(port, '/', '-d1s').slice(1)).ended;
  for (const route of ['slow', 'slow', 'slow', 'locked', 'locked']) await sleep(200).then(() => fetch(`http://127.0.0.1:${port}/${route}`));
  const report = await profiler.stop();

  assertHas(report.hotspots[0], {
    function: /check_stock/, line: findLineNumber('tokio/main.rs', 'thread::sleep'), cause: 'sleep', detail: /^std::thread::sleep/, verdict: 'offload',
  });
  assert.ok(report.stalls.every((stall) => stall.ms < 150), JSON.stringify(report.stalls));
  assertHas(report.hotspots[1], {
    function: /read_prices/, line: findLineNumber('tokio/main.rs', 'drop(PRICES'), cause: 'lock', verdict: 'offload',
  });
});

test('a Go program and a threaded server get an explanation, and no stalls', async () => {
  const [program, goPort, port] = [path.join(createTempDirectory(), 'no_loop'), await findFreePort(), await findFreePort()];
  execFileSync('go', ['build', '-o', program, getWorkloadPath('no_loop.go')], { env: { ...process.env, CGO_ENABLED: '0' } });
  const go = await startServer(goPort, program, [goPort]);
  const threaded = await startServer(port, '/usr/bin/python3', ['-m', 'http.server', '-b', '127.0.0.1', '-d', createTempDirectory(), port]);
  new Child('wrk', wrk(port, '/', '-c2').slice(1));

  assertExit(await looplat(['-p', threaded.pid, '-d', 1.5]), 1, /no event loop found: .* a thread for each connection/);
  assertExit(await looplat(['-p', go.pid]), 1, /no event loop found: it is a Go program/);
});
