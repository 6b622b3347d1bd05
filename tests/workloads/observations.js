// Code whose recorded properties are known. The functions that `dispatch` runs are named for their calls.
'use strict';
const { executionAsyncId, triggerAsyncId } = require('node:async_hooks');
const fs = require('node:fs');
const vm = require('node:vm');
const { runScenario, waitForGo, repeatJob, createRepeatScenario, getTempPath } = require('./scenario_runner');

function spin(iterations) {
  let total = 0;
  for (let i = 0; i < iterations; i++) total += Math.sqrt(i);
  return total;
} // end of spin

function spinFor(ms, work = () => spin(1000)) {
  for (const end = performance.now() + ms; performance.now() < end;) work();
}

const response = { json: (iterations) => spin(iterations) };

function callsMethodOfParameter(res, iterations) {
  return res.json(iterations);
}

const forwardsRest = (...args) => callsMethodOfParameter(...args);

function forwardsArguments() {
  return forwardsRest.apply(this, arguments);
}

function forwardsReceiver(iterations) {
  return forwardsArguments.call(this, response, iterations);
}

function callsParameter(iterations, next) {
  return next(iterations);
}

function callsOwnCode(iterations) {
  return callsParameter(iterations, forwardsReceiver);
}

function evaluateWithSecrets() {
  const map = { version: 3, sources: ['https://user:SECRET@host/src/b.ts?token=SECRET'], names: [], mappings: 'AAAA' };
  const source = '(spinFor) => function secretive() { spinFor(45); eval("(function evaluated() { spinFor(15); })")(); }';
  const compile = (filename, mapUrl) => vm.runInThisContext(`${source}\n//# sourceMappingURL=${mapUrl}`, { filename })(spinFor);
  fs.writeFileSync(getTempPath('b.map'), JSON.stringify(map));
  const jobs = [
    compile('https://user:SECRET@host/a.js?token=SECRET#SECRET', 'https://user:SECRET@host/a.map?token=SECRET'),
    compile('/srv/b.js?token=SECRET', `${getTempPath('b.map')}?token=SECRET`),
  ];
  return waitForGo().then(() => repeatJob(() => jobs.forEach((job) => job()), 3));
}

runScenario({
  dispatch: createRepeatScenario(() => spinFor(100, () => callsOwnCode(200))),
  secrets: evaluateWithSecrets,
  idle: () => waitForGo(),
  async triggers() {
    const triggerIds = {};
    await waitForGo();
    await repeatJob(() => {
      triggerIds[executionAsyncId()] = triggerAsyncId();
      spinFor(30);
    });
    return { triggerIds };
  },
});
