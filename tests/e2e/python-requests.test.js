'use strict';
const assert = require('node:assert/strict');
const http = require('node:http');
const { findHotspot, findLineNumber, getWorkloadPath, startProgram } = require('./harness');
const { PYTHON, createTestWithPackage } = require('./python');
const { assertRoutes, getName, recordRoutes } = require('./route-client');

for (const [framework, loop] of [['fastapi', 'uvloop'], ['starlette', 'asyncio'], ['aiohttp', 'asyncio']]) {
  createTestWithPackage(framework)(`${framework} on ${loop}: each stall has its route and its parent tasks`, async (t) => {
    const recording = await recordRoutes(await startProgram(PYTHON, [getWorkloadPath('routes.py'), framework, loop]), http, 200);
    const getCallers = (name) => findHotspot(recording.report, name).async_stack
      .filter(({ file }) => file === getWorkloadPath('routes.py')).map((frame) => frame.function).slice(0, 3);

    assertRoutes(t, recording, (index) => ({ route: `/api/${getName(index)}/{id}` }));
    assert.deepEqual(getCallers('work2'), ['await_task', 'serve', 'create_endpoint.<locals>.handle']);
    assert.deepEqual(getCallers('work4'), ['await_group', 'serve', 'create_endpoint.<locals>.handle']);
    assert.deepEqual(getCallers('work6'), ['await_gather', 'await_nested', 'serve']);
    assert.equal(findHotspot(recording.report, 'work3').async_stack[0].line, findLineNumber('routes.py', 'gather(asyncio.sleep(0)'));
  });
}
