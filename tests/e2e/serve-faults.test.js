// `looplat serve` under faults of its disk, its clients and itself.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { assertExit, createTempDirectory, findHotspot, looplat, runJson, startWorkload, test, waitUntil } = require('./harness');
const { createSmallDisk, openStalledConnections, startServe } = require('./serve-client');

async function causeStall(target, durationMs) {
  const earlierCount = target.messages.length;
  target.process.stdin.write(`${durationMs}\n`);
  await target.waitUntil(() => target.messages.length > earlierCount);
}

test('serve outlasts a full disk, counts the failures, and resumes recording', async () => {
  const disk = await createSmallDisk('1M');
  const target = await startWorkload('collector.js stallOnRequest');
  const server = await startServe(['-p', target.pid, '--record-on', '1s', '--record-dir', disk.directory]);
  await causeStall(target, 50);
  await server.waitForMatch(/function="renderPage"/);
  disk.fill();
  // The file's last page still has free space.
  while (!server.stderr.includes('No space left on device; retrying')) await causeStall(target, 50);
  await server.waitForMatch(/^looplat_recording{} 0$/m);
  await causeStall(target, 1100);
  await server.waitForMatch(/^looplat_recording_failures_total{} ([2-9]|\d\d)/m);
  // Each retry briefly creates a temporary file.
  await waitUntil(() => fs.readdirSync(disk.directory).join() === 'recent.looplat');
  assert.ok((await runJson('report', path.join(disk.directory, 'recent.looplat'))).loops.length);

  disk.empty();
  await server.waitForMatch(/^looplat_recording{} 1$/m);
  await causeStall(target, 1100);
  const [, saved] = await server.waitUntil(() => server.stderr.match(/saved (.*)\n/));
  await server.waitForMatch(/^looplat_recordings_saved_total{} [1-9]/m);
  assert.ok(findHotspot(await runJson('report', saved), 'renderPage').run_ms.max > 1000);
  await server.stop();
});

test('serve starts on a full disk, but not without a usable directory', async () => {
  const disk = await createSmallDisk('1M');
  const target = await startWorkload('collector.js stallOnRequest');
  const args = ['-p', target.pid, '--record-on', '1h', '--record-dir'];
  disk.fill();
  const server = await startServe([...args, disk.directory]);
  await server.waitForMatch(/^looplat_recording_failures_total{} 1$/m);
  await server.waitForMatch(/^looplat_loops{.*} 1$/m);
  disk.empty();
  await server.waitForMatch(/^looplat_recording{} 1$/m);
  await causeStall(target, 200);
  await server.stop();

  assert.ok(findHotspot(await runJson('report', path.join(disk.directory, 'recent.looplat')), 'renderPage'));
  assertExit(await looplat(['serve', '--listen', server.address, ...args, __filename]), 1, /cannot write .*: Not a directory/);
});

test('restarts after a crash keep the minutes before it', async () => {
  const directory = createTempDirectory();
  const target = await startWorkload('collector.js stallOnRequest');
  for (let startCount = 0; startCount < 3; startCount++) {
    const server = await startServe(['-p', target.pid, '--record-on', '1h', '--record-dir', directory]);
    await waitUntil(() => fs.existsSync(path.join(directory, 'recent.looplat')));
    if (!startCount) {
      await causeStall(target, 200);
      await server.waitForMatch(/function="renderPage"/);
    }
    server.process.kill('SIGKILL');
    await server.ended;
  }
  const names = fs.readdirSync(directory).sort();

  assert.match(names.join(), /^(recent-\d{8}T\d{6}Z\.looplat,){2}recent\.looplat$/);
  assert.ok(findHotspot(await runJson('report', path.join(directory, names[0])), 'renderPage'));
});

test('idle, slow and unread connections block no scrape', async () => {
  const server = await startServe(['-p', (await startWorkload('turns.js idle')).pid]);
  const countDescriptors = () => fs.readdirSync(`/proc/${server.pid}/fd`).length;
  await server.waitForMatch(/^looplat_loops{.*} 1$/m);
  const initialCount = countDescriptors();
  const [scraper] = await openStalledConnections(server.port, 1, '');
  await openStalledConnections(server.port, 100, '');
  scraper.write('GET /metrics HTTP/1.0\r\n\r\n');
  assert.match((await scraper.setEncoding('utf8').toArray()).join(''), /^HTTP\/1\.\d 200/);

  for (const request of ['', 'GET /metrics HTTP/1.1\r\nHost:', 'GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n']) {
    await openStalledConnections(server.port, 300, request);
    assert.equal((await server.get('/metrics')).status, 200);
    await waitUntil(() => countDescriptors() <= initialCount + 90);
  }
  await server.stop();
});

test('under nohup, serve ignores SIGHUP', async () => {
  const target = await startWorkload('collector.js stallOnRequest');
  const server = await startServe(['-p', target.pid], { wrapper: ['nohup'] });
  server.process.kill('SIGHUP');
  await causeStall(target, 200);

  await server.waitForMatch(/function="renderPage"/);
  await server.stop();
});
