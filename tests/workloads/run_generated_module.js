// Repeats the `job` that a generated file exports.
'use strict';
const { runScenario, createRepeatScenario } = require('./scenario_runner');

runScenario({
  run(file) {
    const { job } = require(file);
    if (process.env.RUN_AS) {
      process.setgroups([]);
      process.setgid(Number(process.env.RUN_AS));
      process.setuid(Number(process.env.RUN_AS));
    }
    return createRepeatScenario(job, 2)();
  },
});
