'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const {
  Child, LOOPLAT, assertFunctionsToFix, assertHas, assertNear, attach, createTempDirectory, findHotspot, findLineNumber, getWorkloadPath, looplat,
  median, startProgram, test, waitUntil,
} = require('./harness');
const { JAVA, NETTY_DIRECTORY, createClient, getJdkTool, getServerArguments, profileServer, requestRoutes, startNettyServer } = require('./java');

const RUN_COUNT = 3;
// Each fault is a route, its method, the comment on its line, and the expected fields.
const FAULTS = [
  ['spin', 'spin', 'the hot line', { cause: 'cpu', remedy: 'worker', advice: /move it to an executor.*eventLoop\.schedule/ }],
  ['sleep', 'sleep', '// sleeps', { cause: 'sleep', remedy: 'async-api', advice: /eventLoop\.schedule.*an executor/ }],
  ['socket', 'readSocket', 'waits for the peer', { cause: 'sync-io', detail: /Socket I\/O/ }],
  ['file', 'readFile', 'waits for the file', { cause: 'sync-io', detail: /Files\.readAllBytes/ }],
  ['monitor', 'enterMonitor', 'waits for the monitor', { cause: 'lock', advice: /in a synchronized block/ }],
  ['lock', 'acquireLock', 'waits for the lock', { cause: 'lock', advice: /in Lock\.lock/ }],
  ['future', 'awaitFuture', 'waits for the future', { cause: 'lock', remedy: 'async-api', advice: /Replace Future\.get with a callback/ }],
  ['regex', 'matchPattern', 'backtracks', { cause: 'regex', remedy: 'fix-pattern' }],
];
const listRoutes = (ms) => FAULTS.map(([route]) => `${route}/${ms}`);

// The flags only make the tier certain: -Xbatch waits for each compilation.
const WARM_CLASSES = ['Handlers', 'Server', 'io.netty.channel.AbstractChannelHandlerContext', 'java.lang.Thread'];
const WARM_FLAGS = ['-Xbatch', '-XX:CompileCommand=quiet', ...WARM_CLASSES.map((name) => `-XX:CompileCommand=CompileThresholdScaling,${name}::*,0.01`)];
const TIERS = [
  { name: 'cold', flags: [], warmUpCount: 1 },
  { name: 'C1', flags: [...WARM_FLAGS, '-XX:TieredStopAtLevel=1'], warmUpCount: 40, level: 1 },
  { name: 'C2', flags: [...WARM_FLAGS, '-XX:-TieredCompilation'], warmUpCount: 150, level: 4 },
];

async function startWarmServer({ flags, warmUpCount, level }) {
  const server = await startNettyServer(flags);
  for (let i = 0; i < warmUpCount; i++) await requestRoutes(server, listRoutes(0), 1);
  if (level) {
    const compiled = execFileSync(getJdkTool('jcmd'), [server.pid, 'Compiler.codelist']).toString().match(/^\d+ \d 0 (Handlers|Server)\.\w+/gm);
    for (const method of ['Handlers.spin', 'Server.route']) assert.match(String(compiled), new RegExp(` ${level} 0 ${method}`));
  }
  return server;
}

// Returns the loop's frames as "Class.method File.java:line", without the JDK's forwarding classes.
function readJstackFrames(pid) {
  const thread = execFileSync(getJdkTool('jstack'), [pid]).toString().split('\n\n').find((text) => /^"\w+EventLoopGroup/.test(text));
  return [...thread.matchAll(/^\tat (?:\S+\.)?([^.\s]+\.[^.\s]+)\((?:\S+\/)?(.*)\)$/gm)]
    .filter(([line]) => !line.includes('/0x'))
    .map(([, name, location]) => (location === 'Native Method' ? name : `${name} ${location}`));
}

const formatFrame = (frame) => (frame.line ? `${frame.function} ${frame.file.split('/').pop()}:${frame.line}` : frame.function);

for (const tier of TIERS) {
  test(`${tier.name}: each fault gets its method, line, cause and verdict`, async () => {
    const server = await startWarmServer(tier);
    const { report, result } = await profileServer(server, () => requestRoutes(server, listRoutes(80), RUN_COUNT));

    assertHas(report, { status: 'blocked' });
    assertHas(report.loops[0], { runtime: 'java' });
    for (const [route, method, comment, expected] of FAULTS) {
      const hotspot = findHotspot(report, `Handlers.${method}`);

      assertHas(hotspot, { file: 'Handlers.java', package: null, verdict: 'offload', runs: RUN_COUNT, ...expected });
      // Compiled code has positions only at its calls and safepoints.
      assertNear(hotspot.line, findLineNumber('netty/Handlers.java', comment), 0, hotspot.line_approximate ? 1 : 0);
      assertNear(hotspot.run_ms.p50, median(result[`${route}/80`]), 0.3);
      if (route !== 'spin') assertHas(hotspot, { line_approximate: false });
      else if (tier.level) assertHas(hotspot, { line_approximate: true });
    }
  });

  test(`${tier.name}: a loop that is asleep at the attach has the stack that jstack prints`, async () => {
    const server = await startWarmServer(tier);
    server.request('sleep/3600000').catch(() => {});
    const expectedFrames = await waitUntil(() => {
      const frames = readJstackFrames(server.pid);
      return frames[0].startsWith('Thread.sleep') && frames;
    });
    const profiler = await attach(['-p', server.pid]);
    await profiler.waitUntil(() => profiler.stderr.includes('is stalled'));
    const [top] = (await profiler.stop()).hotspots;

    assertHas(top, { function: 'Handlers.sleep', cause: 'sleep', lower_bound: true });
    assert.ok(expectedFrames.length > 20);
    assert.deepEqual(top.stack.filter((frame) => frame.file?.endsWith('.java')).map(formatFrame), expectedFrames);
  });
}

for (const tier of [TIERS[0], TIERS[2]]) {
  test(`${tier.name}: a full collection blames no method, unless the loop has forced it`, async () => {
    const server = await startWarmServer(tier);
    await requestRoutes(server, ['fill/0', 'pause/0'], 1);
    const { report } = await profileServer(server, () => requestRoutes(server, ['pause/0', 'collect/0'], RUN_COUNT));

    assertHas(findHotspot(report, '(garbage collection)'), { cause: 'gc', verdict: 'leave', remedy: 'tune-gc', advice: /-Xmx/ });
    assertHas(findHotspot(report, 'Handlers.forceCollection'), { cause: 'gc', verdict: 'leave', runs: RUN_COUNT, advice: /Delete the call/ });
    assert.deepEqual(report.hotspots.filter((hotspot) => hotspot.cause === 'lock' && !hotspot.within_budget), []);
  }, { causesCpuWait: true });
}

// Each of these has another encoding of references or of object headers. An older JDK ignores the last.
for (const flags of [[], ['-XX:+UseSerialGC', '-XX:-UseCompressedOops'], ['-XX:+UseParallelGC', '-XX:+UseCompactObjectHeaders']]) {
  test(`queued tasks are a burst, also after a collection has moved their queue (${flags.join(' ') || 'no flags'})`, async () => {
    const server = await startNettyServer(['-XX:+IgnoreUnrecognizedVMOptions', ...flags]);
    await server.request('burst/1');
    const { report } = await profileServer(server, () => requestRoutes(server, ['collect/0', 'burst/200'], RUN_COUNT));

    assertHas(findHotspot(report, 'Handlers.refreshEntry'), { cause: 'many-callbacks', verdict: 'slice', remedy: 'yield' });
  });
}

test('under ZGC, methods and causes are named', async () => {
  const server = await startNettyServer(['-XX:+UseZGC', '-Xmx256m']);
  const { report } = await profileServer(server, () => requestRoutes(server, ['sleep/80', 'spin/80'], RUN_COUNT));

  assertHas(findHotspot(report, 'Handlers.sleep'), { cause: 'sleep', verdict: 'offload' });
  assertHas(findHotspot(report, 'Handlers.spin'), { cause: 'cpu', verdict: 'offload' });
});

test('the handlers of channels that are ready together are separate runs, unless they use recv()', async () => {
  const server = await startNettyServer();
  const sendFour = (route) => Promise.all([1, 2, 3, 4].map(() => server.request(route)));
  await sendFour('sleep/20');
  const { report } = await profileServer(server, async () => {
    for (let i = 0; i < RUN_COUNT; i++) await sendFour('sleep/60');
  });
  const hotspot = findHotspot(report, 'Handlers.sleep');

  assertHas(hotspot, { cause: 'sleep', verdict: 'offload' });
  if (!NETTY_DIRECTORY) assertNear(hotspot.run_ms.p50, 60, 0.5);
  assert.ok(report.loops[0].turn_ms.max > 110, 'no turn had two ready channels');
});

test('a handler that makes many short queries is one run', async () => {
  const server = await startNettyServer();
  await server.request('queries/2');
  const { report } = await profileServer(server, () => requestRoutes(server, ['queries/60'], RUN_COUNT));

  assertHas(findHotspot(report, 'Handlers.readSocket'), { cause: 'sync-io', verdict: 'offload', runs: RUN_COUNT, within_budget: false });
});

test('a loop that is spinning at the attach is found', async () => {
  const server = await startNettyServer();
  server.request('spin/3600000').catch(() => {});
  await waitUntil(() => readJstackFrames(server.pid).some((frame) => frame.startsWith('Handlers.spin')));
  const profiler = await attach(['-p', server.pid]);
  await profiler.waitUntil(() => profiler.stderr.includes('is stalled'));

  assertHas((await profiler.stop()).hotspots[0], { function: 'Handlers.spin', cause: 'cpu', lower_bound: true });
});

test('a healthy server is healthy', async () => {
  const server = await startNettyServer(['-XX:TieredStopAtLevel=1']);
  await requestRoutes(server, ['spin/0'], 500);
  const { report } = await profileServer(server, () => requestRoutes(server, ['spin/0'], 5000), ['--budget', '50ms']);

  assertHas(report, { status: 'healthy' });
  assertFunctionsToFix(report, [], { overBudgetOnly: true });
});

test('a JVM that looplat starts is named from its first request', async () => {
  const file = path.join(createTempDirectory(), 'report.json');
  const profiler = new Child(LOOPLAT, ['--format', 'json', '-o', file, '--', JAVA, ...getServerArguments()]);
  const request = createClient((await profiler.message('ready')).port);
  for (let i = 0; i < RUN_COUNT; i++) await request('sleep/200');
  await request('spin/0');
  process.kill(profiler.pid, 'SIGTERM');
  await profiler.ended;

  assertHas(findHotspot(JSON.parse(fs.readFileSync(file, 'utf8')), 'Handlers.sleep'), { cause: 'sleep', verdict: 'offload' });
});

if (NETTY_DIRECTORY) {
  test('Vert.x: the advice is executeBlocking, which removes the stalls', async () => {
    const server = await startProgram(JAVA, ['-cp', `${NETTY_DIRECTORY}/*`, getWorkloadPath('VertxServer.java')]);
    server.request = createClient(server.messages[0].port);
    await requestRoutes(server, ['blocking', 'offloaded'], 2);
    const profileRoute = async (route) => {
      const profiler = await attach(['-p', server.pid]);
      await requestRoutes(server, [route, 'offloaded'], RUN_COUNT);
      return findHotspot(await profiler.stop(), 'VertxServer.loadOrder');
    };

    assertHas(await profileRoute('blocking'), { cause: 'sleep', verdict: 'offload', advice: /vertx\.setTimer.*executeBlocking/ });
    assert.equal(await profileRoute('offloaded'), undefined);
  });
}

test('calibrate --java measures the hand-off that sets the offload line', async () => {
  const env = { XDG_CACHE_HOME: createTempDirectory() };
  const placeJob = async (runtime) => JSON.parse((await looplat(['place', '--ms', 30, '--runtime', runtime, '--format', 'json'], { env })).stdout);

  assertHas(await placeJob('java'), { verdict: 'offload', reason: /a hand-off to an executor takes 0\.1 ms, assumed/ });
  assertHas(await looplat(['calibrate', '--java', JAVA], { env }), { status: 0, stdout: /A hand-off to an executor takes/ });
  const { rule } = await placeJob('java');

  assertHas(rule, { worker_start_source: 'calibrated' });
  assert.ok(rule.worker_start_ms > 0 && rule.worker_start_ms < 10, `a hand-off takes ${rule.worker_start_ms} ms`);
  assertHas((await placeJob('node')).rule, { worker_start_source: 'assumed' });
});
