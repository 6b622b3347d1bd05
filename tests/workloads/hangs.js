// Callbacks that never return. All but `later` hang before looplat can attach.
'use strict';
const { execSync } = require('node:child_process');
const fs = require('node:fs');
const { runScenario, waitForGo, makeFifo, writeMessage } = require('./scenario_runner');

function spinForever() {
  for (let turn = 1; turn; turn = (turn % 1000) + 1);
}

function checkPath() {
  return /(\/.+)+$/.test(`${'/'.repeat(100)}\n`);
}

function awaitChild() {
  execSync('sleep 100; true');
}

async function retryForever() {
  for (;;) await null;
}

function hangImmediately(callback) {
  setTimeout(() => {
    writeMessage({ ready: true });
    callback();
  }, 50);
  return new Promise(() => {});
}

runScenario({
  later: () => waitForGo().then(() => new Promise(() => setTimeout(spinForever, 10))),
  spin: () => hangImmediately(spinForever),
  regex: () => hangImmediately(checkPath),
  child: () => hangImmediately(awaitChild),
  chain: () => hangImmediately(retryForever),
  file() {
    const fifo = makeFifo('silent');
    return hangImmediately(function readConfig() {
      fs.readFileSync(fifo);
    });
  },
});
