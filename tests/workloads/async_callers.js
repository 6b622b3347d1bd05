// A table of promise patterns. Each stalls in a function of its own, and prints the async callers
// that V8 itself reports there.
'use strict';
const { AsyncLocalStorage } = require('node:async_hooks');
const { performance } = require('node:perf_hooks');
const vm = require('node:vm');
const { runScenario, waitForGo, writeMessage, sleep } = require('./scenario_runner');

let stallMs = 0;
const pause = () => (stallMs ? sleep(2) : null);

function spin() {
  if (!stallMs) return;
  const holder = {};
  Error.stackTraceLimit = 50;
  Error.prepareStackTrace = (error, sites) => sites;
  Error.captureStackTrace(holder, spin);
  const sites = holder.stack;
  Error.prepareStackTrace = undefined;
  const callers = sites.filter((site) => site.isAsync() && site.getFileName() === __filename);

  for (const end = performance.now() + stallMs; performance.now() < end;);
  writeMessage({ culprit: sites[0].getFunctionName(), callers: callers.map((site) => [site.getFunctionName(), site.getLineNumber()]) });
}

async function inAwait() { await pause(); spin(); }
async function inAll() { await pause(); spin(); }
async function inAllSettled() { await pause(); spin(); }
async function inAny() { await pause(); spin(); }
async function inRace() { await pause(); spin(); }
async function inThenChain() { await pause(); spin(); }
async function inReturnedPromise() { await pause(); spin(); }
async function inWrappedPromise() { await pause(); spin(); }
async function inLocalStorage() { await pause(); spin(); }
async function inSharedPromise() { await pause(); spin(); }
async function inUnawaited() { await pause(); spin(); }
async function* inGenerator() { await pause(); spin(); yield 1; }
async function underGenerator() { await pause(); spin(); }
function inThenHandler() { spin(); }
function inCatchHandler() { spin(); }
function inFinallyHandler() { spin(); }
function inTimer(resolve) { spin(); resolve(); }
async function afterRejection() {
  await Promise.resolve(pause()).then(() => Promise.reject(new Error('expected'))).then(null, undefined).catch(() => {});
  try {
    await Promise.reject(new Error('expected'));
  } catch {
    spin();
  }
}

class Repository {
  async inMethod() { await pause(); spin(); }

  async find() {
    await this.inMethod();
  }
}

async function forwardPromise() {
  return inReturnedPromise();
}

async function* produce() {
  yield await underGenerator();
}

const patterns = {
  async awaitDirectly() {
    await inAwait();
  },
  async awaitAll() {
    await Promise.all([pause(), inAll()]);
  },
  async awaitAllSettled() {
    await Promise.allSettled([inAllSettled()]);
  },
  async awaitAny() {
    await Promise.any([inAny()]);
  },
  async awaitRace() {
    await Promise.race([inRace(), new Promise(() => {})]);
  },
  async awaitThenChain() {
    await inThenChain().then(String).catch(() => {}).finally(() => {});
  },
  async awaitReturnedPromise() {
    await forwardPromise();
  },
  async awaitWrappedPromise() {
    await new Promise((resolve, reject) => { inWrappedPromise().then(resolve, reject); });
  },
  async awaitLocalStorage() {
    const storage = new AsyncLocalStorage();
    await storage.run({}, inLocalStorage);
    storage.disable();
  },
  async awaitMethod() {
    await new Repository().find();
  },
  async awaitGenerator() {
    for await (const value of inGenerator()) String(value);
  },
  async awaitUnderGenerator() {
    for await (const value of produce()) String(value);
  },
  async awaitThenHandler() {
    await Promise.resolve(pause()).then(inThenHandler);
  },
  async awaitCatchHandler() {
    await Promise.resolve(pause()).then(() => Promise.reject(new Error('expected'))).catch(inCatchHandler);
  },
  async awaitFinallyHandler() {
    await Promise.resolve(pause()).finally(inFinallyHandler);
  },
  async awaitRejection() {
    await afterRejection();
  },
  // These three have no async caller.
  async awaitTwice() {
    const shared = inSharedPromise();
    await Promise.all([shared.then(String), shared.then(String)]);
  },
  async awaitNothing() {
    inUnawaited();
    await sleep(stallMs && stallMs + 10);
  },
  async awaitTimer() {
    await new Promise((resolve) => { setImmediate(inTimer, resolve); });
  },
};

async function runPatterns() {
  for (const pattern of Object.values(patterns)) {
    await pause();
    await pattern();
  }
}

// A package whose work runs after an await, with none of the application on the stack.
const { findRows, parseBody } = vm.runInThisContext(`(({ sleep }) => {
  function hydrate() { for (const end = performance.now() + 40; performance.now() < end;); }
  return { async findRows() { await sleep(1); hydrate(); }, async parseBody() { await sleep(1); hydrate(); } };
})`, '/srv/app/node_modules/orm/index.js')({ sleep });

async function logRequest(context, next) {
  await next();
}

async function traceRequest(context, next) {
  const result = await next();
  return result;
}

async function authorize(context, next) {
  return await next();
}

async function listOrders() {
  await findRows();
}

runScenario({
  async library() {
    const runMiddleware = (handler) => logRequest({}, traceRequest.bind(null, {}, authorize.bind(null, {}, handler)));
    await waitForGo();
    for (let count = 0; count < 6; count++) {
      setImmediate(runMiddleware, count % 2 ? listOrders : parseBody);
      await sleep(80);
    }
  },
  async patterns(warmUpCount) {
    for (let round = 0; round < Number(warmUpCount); round++) await runPatterns();
    await waitForGo({ patternCount: Object.keys(patterns).length });
    stallMs = 30;
    await runPatterns();
  },
});
