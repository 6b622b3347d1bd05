'use strict';
const assert = require('node:assert/strict');
const { assertHas, findHotspot, getWorkloadPath, profileTarget, startProgram, test } = require('./harness');

for (const [library, advice] of [['gevent', /gevent\./], ['twisted', /twisted\.|reactor\./]]) {
  test(`advice for ${library} names its own calls, and none of asyncio`, async () => {
    const { report } = await profileTarget(await startProgram('/usr/bin/python3', [getWorkloadPath('loop_libraries.py'), library]));

    for (const name of ['compute', 'wait', 'run_child']) assertHas(findHotspot(report, name), { advice });
    assert.doesNotMatch(report.hotspots.map((hotspot) => hotspot.advice).join(), /asyncio|run_in_executor/);
  });
}
