// One scenario for each way of blocking the loop.
'use strict';
const { execSync, spawn, spawnSync } = require('node:child_process');
const crypto = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const v8 = require('node:v8');
const { MessageChannel } = require('node:worker_threads');
const zlib = require('node:zlib');
const { runScenario, waitForGo, makeFifo, repeatJob, createRepeatScenario, getTempPath } = require('./scenario_runner');

const futexWord = new Int32Array(new SharedArrayBuffer(4));
const makeRows = (count) => Array.from({ length: count }, (_, id) => ({ id, name: `row ${id}`, tags: [id % 7] }));
let sink = 1;

function deriveKey() {
  crypto.pbkdf2Sync('secret', 'salt', 150_000, 64, 'sha512');
}

function runCommand() {
  execSync('sleep 0.06; true secret-argument');
}

function runProgram() {
  spawnSync('sleep', ['0.06']);
}

function waitForLock() {
  Atomics.wait(futexWord, 0, 0, 50);
}

function waitOften() {
  for (let i = 0; i < 60; i++) Atomics.wait(futexWord, 0, 0, 1);
}

function checkPath() {
  return /(\/.+)+$/.test(`${'/'.repeat(32)}\n`);
}

function countWords() {
  for (const end = performance.now() + 80; performance.now() < end;) {
    sink += /\w+ \d/.test(`word ${sink}`);
    for (let i = 0; i < 100; i++) sink = (sink * 31 + i) & 0xffff;
  }
}

async function importRows() {
  for (let row = 0; row < 8000; row++) {
    await null;
    for (let i = 0; i < 4000; i++) sink = (Math.imul(sink, 33) + i) & 0xfffffff;
  }
}

async function hashEachPassword() {
  for (let user = 0; user < 60; user++) {
    await null;
    crypto.pbkdf2Sync('secret', 'salt', 2500, 64, 'sha512');
  }
}

function drainQueue(remaining, resolve) {
  for (let i = 0; i < 8000; i++) sink = (Math.imul(sink, 33) + i) & 0xfffffff;
  if (remaining) process.nextTick(drainQueue, remaining - 1, resolve);
  else resolve();
}

function refreshEntry() {
  for (let i = 0; i < 20_000; i++) sink = (Math.imul(sink, 33) + i) & 0xfffffff;
}

const createBurstScenario = (schedule) => createRepeatScenario(() => new Promise((resolve) => {
  for (let i = 0; i < 2000; i++) schedule(refreshEntry);
  schedule(resolve);
}));

function shortNeighbour() {
  for (const end = performance.now() + 0.3; performance.now() < end;);
}

function longCallback() {
  for (const end = performance.now() + 70; performance.now() < end;);
}

function otherLongCallback() {
  for (const end = performance.now() + 30; performance.now() < end;);
}

runScenario({
  crypto: createRepeatScenario(deriveKey),
  execSync: createRepeatScenario(runCommand),
  spawnSync: createRepeatScenario(runProgram),
  lock: createRepeatScenario(waitForLock),
  shortBlocks: createRepeatScenario(waitOften),
  regex: createRepeatScenario(checkPath, 3),
  shortMatches: createRepeatScenario(countWords),
  promises: createRepeatScenario(importRows),
  awaitedCalls: createRepeatScenario(hashEachPassword),
  ticks: createRepeatScenario(() => new Promise((resolve) => drainQueue(4000, resolve))),
  immediates: createBurstScenario(setImmediate),
  timers: createBurstScenario((callback) => setTimeout(callback, 0)),
  async messages() {
    const { port1, port2 } = new MessageChannel();
    port2.on('message', refreshEntry);
    await waitForGo();
    await repeatJob(() => {
      for (let id = 0; id < 900; id++) port1.postMessage({ id });
    }, 5, 80);
  },
  neighbours: createRepeatScenario(() => new Promise((resolve) => {
    for (const callback of [shortNeighbour, longCallback, shortNeighbour, otherLongCallback, resolve]) setImmediate(callback);
  })),
  async zlib() {
    const text = crypto.randomBytes(1_500_000).toString('hex');
    await createRepeatScenario(function compressPage() {
      zlib.gzipSync(text);
    })();
  },
  async doubledJson() {
    let nested = { a: 1 };
    for (let i = 0; i < 20; i++) nested = { left: nested, right: nested };
    const text = JSON.stringify(nested);
    await waitForGo();
    await repeatJob(function encodeTree() {
      JSON.stringify(nested);
    }, 2);
    await repeatJob(function decodeTree() {
      JSON.parse(text);
    }, 2);
  },
  async slowFile() {
    const fifo = makeFifo('manifest.json');
    spawn('sh', ['-c', 'while { sleep 0.06; echo []; } > "$0"; do sleep 0.01; done', fifo], { stdio: 'ignore' });
    await createRepeatScenario(function loadManifest() {
      fs.readFileSync(fifo);
    })();
  },
  // The test reads standard error slowly.
  fullPipe: createRepeatScenario(function logEverything() {
    process.stderr._handle.setBlocking(true);
    for (let i = 0; i < 40; i++) console.error('x'.repeat(8000));
  }, 3),
  async addon(file, name) {
    const addon = require(file);
    await createRepeatScenario(function callAddon() {
      addon[name]();
    })();
  },
  descriptors: createRepeatScenario(function openSome() {
    for (let i = 0; i < 40; i++) fs.openSync('/dev/null');
  }, 30),
  async clone() {
    const rows = makeRows(40_000);
    await createRepeatScenario(function copyState() {
      structuredClone(rows);
    })();
  },
  async largeMessages() {
    const [rows, { port1, port2 }] = [makeRows(40_000), new MessageChannel()];
    port2.on('message', () => {});
    await createRepeatScenario(function sendRows() {
      port1.postMessage(rows);
    })();
  },
  heapSnapshot: createRepeatScenario(function dumpHeap() {
    v8.writeHeapSnapshot(getTempPath('heap'));
  }, 2),
  async forcedGc() {
    globalThis.cache = makeRows(500_000);
    await createRepeatScenario(function tidyUp() {
      globalThis.gc();
    }, 3)();
  },
  // With a large young generation full of survivors, each minor collection is long.
  async survivors() {
    const kept = [];
    await waitForGo();
    await repeatJob(function addRows() {
      kept.push(makeRows(4000));
    }, 300, 1);
  },
  async writesAsItGoes() {
    const server = net.createServer((peer) => peer.resume()).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const socket = net.connect(server.address().port, '127.0.0.1');
    await createRepeatScenario(function streamReport() {
      for (let part = 0; part < 20; part++) {
        for (const end = performance.now() + 5; performance.now() < end;);
        socket.write('one more part of the report\n');
      }
    })();
  },
  async lazyRequire() {
    const file = getTempPath('heavy.js');
    fs.writeFileSync(file, 'for (const end = performance.now() + 80; performance.now() < end;);');
    await createRepeatScenario(function handleFirstExport() {
      require(file);
    }, 1)();
  },
});
