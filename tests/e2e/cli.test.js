'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const {
  Child, LOOPLAT, NOBODY, NODE, ROOT, assertExit, assertHas, attach, createTempDirectory, looplat, profileScenario, startWorkload, test,
} = require('./harness');

// The outer timer keeps the stall out of start-up, even if the process starts slowly. The last one keeps
// the process alive until looplat has read its symbols.
const STALL = `setTimeout(() => {
  setTimeout(function hold() { for (const end = Date.now() + 80; Date.now() < end;); }, 20);
  setTimeout(() => {}, 1000);
}, 20);`;
const ESCAPE = '\u001b';

const runPlace = async (args, options) => JSON.parse((await looplat(['place', '--format', 'json', ...args], options)).stdout);

test('the text report starts with the status, and fits 100 columns', async () => {
  const { report: text, target } = await profileScenario('causes.js slowFile', { profiler: { format: [] } });
  const lines = text.split('\n');

  assert.match(lines[0], new RegExp(`^node ${target.pid} \\(causes\\.js\\): BLOCKED  \\d+ stalls in .*, worst \\d+ ms, loop held \\d+% of the time$`));
  assert.match(lines[1], /^turns [\d,]+ {3}p50 .* {3}p99 .* {3}max /);
  assert.match(text, /^OFFLOAD {2}loadManifest {2}.*causes\.js:\d+/m);
  assert.match(text, /turn length[^]*█[^]*looplat used/);
  assert.ok(lines.every((line) => [...line].length <= 100) && !text.includes(ESCAPE));
});

test('color and progress only on a terminal, and no color under NO_COLOR', async () => {
  const target = await startWorkload('turns.js idle');
  const runOnTerminal = async (env) => (await new Child('script', ['-qec', `${LOOPLAT} -p ${target.pid} -d 0.5`, '/dev/null'], { env: { TERM: 'xterm', ...env } }).ended).stdout;
  const colored = await runOnTerminal({ NO_COLOR: '' });

  assert.ok(colored.includes(`${ESCAPE}[1;32m`) && colored.includes('watching: '));
  assert.ok(!(await runOnTerminal({ NO_COLOR: '1' })).includes(`${ESCAPE}[0m`));
});

test('a usage error names the option and the value', async () => {
  for (const [args, message] of [
    [[], /nothing to profile/],
    [['-p', 'abc'], /'abc' is not a process id/],
    [['-p', ''], /no process id/],
    [['-p', process.pid, '-d', 'soon'], /-d: 'soon' is not a duration/],
    [['-p', process.pid, '-d', '0'], /-d: '0' is not a duration/],
    [['-p', process.pid, '--budget', '10'], /--budget: '10' is not a duration/],
    [['-p', process.pid, '--budget', '1us'], /shortest/],
    [['-p', process.pid, '--format', 'xml'], /'xml' is not one of text, json/],
    [['-p', process.pid, '--pure', 'f', '--stateful', 'f'], /both/],
    [['-p', process.pid, '--', 'node'], /not both/],
    [['-p', process.pid, '-d', '30s1m'], /-d: '30s1m' is not a duration/],
    [['-p', process.pid, '-d', '1m30'], /-d: '1m30' is not a duration/],
    [['record', '-p', process.pid, '-o', ''], /give the recording's name/],
    [['node', 'app.js'], /goes after --/],
    [['place'], /--ms/],
    [['place', '--ms', '-5'], /'-5' is not a duration/],
  ]) assertExit(await looplat(args), 2, message);
});

test('failures name their cause', async () => {
  const exited = await new Child('true', []).ended;
  const sleeper = new Child('sleep', ['100']);
  const runWrapped = (...wrapper) => new Child(wrapper[0], [...wrapper.slice(1), LOOPLAT, '-p', sleeper.pid, '-d', '0.2']).ended;

  assertExit(await looplat(['-p', exited.pid]), 1, /no such process: \d+/);
  assertExit(await looplat(['--name', 'no-such-name']), 1, /no process is named/);
  assertExit(await looplat(['--cgroup', '/no/such']), 1, /no such cgroup/);
  assertExit(await looplat(['-p', sleeper.pid, '-d', '0.2']), 1, /no event loop found/);
  assertExit(await looplat(['-p', sleeper.pid, '-o', '/no/such/report']), 1, /cannot write \/no\/such\/report/);
  assertExit(await looplat(['-p', sleeper.pid, '-o', 'x.looplat']), 1, /looplat record -o x\.looplat -p PID/);
  assertExit(await looplat(['--', '/no/such/program']), 1, /cannot run \/no\/such\/program: No such file/);
  assertExit(await runWrapped('setpriv', '--bounding-set=-all'), 1, /needs CAP_BPF and CAP_PERFMON/);
  assertExit(await runWrapped('setpriv', '--bounding-set=-sys_admin,-perfmon'), 1, /needs CAP_PERFMON/);
  assertExit(await runWrapped('setpriv', '--bounding-set=-sys_ptrace'), 1, /needs CAP_SYS_PTRACE/);
  assertExit(await runWrapped('unshare', '--mount', 'sh', '-c', 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', 'sh'), 1, /no BTF/);
});

test('without CAP_SYS_ADMIN, symbolization still works and the pool falls back', async () => {
  const profiler = { wrapper: ['setpriv', '--bounding-set=-sys_admin'], env: { LOOPLAT_SINGLE_PROBES: '1' } };
  const { report, top } = await profileScenario('multiprocess.js single', { profiler });

  assertHas(top, { function: 'renderPage' });
  assert.match(report.notes.join(), /no probes/);
});

test('a failed capture leaves an existing report as it was', async () => {
  const file = path.join(createTempDirectory(), 'report.json');
  fs.writeFileSync(file, 'yesterday');
  await looplat(['--name', 'no-such-name', '-o', file]);

  assert.equal(fs.readFileSync(file, 'utf8'), 'yesterday');
});

test('a recording that cannot be written fails before any report', async () => {
  const target = await startWorkload('turns.js idle');
  const run = await looplat(['record', '-p', target.pid, '-d', '0.1', '-o', path.join(createTempDirectory(), 'missing/x')]);

  assertHas({ ...run }, { status: 1, stdout: '', stderr: /^looplat: cannot write .*missing\/x: No such file/ });
});

test('-o with an inherited descriptor appends to a log', async () => {
  const log = path.join(createTempDirectory(), 'log');
  const recording = path.join(ROOT, 'tests/recordings/version-1.looplat');
  const script = 'echo first >"$2"; "$0" report "$1" -o /dev/stdout >>"$2"; "$0" report "$1" -o /dev/fd/3 3>>"$2"';
  await new Child('sh', ['-ec', script, LOOPLAT, recording, log]).ended;

  assert.match(fs.readFileSync(log, 'utf8'), /^first\n(node \d+.* BLOCKED [^]*?looplat used.*\n){2}$/);
});

test('under sudo, the command and the report belong to the invoking user', async () => {
  const file = path.join(createTempDirectory(), 'report.json');
  const env = { SUDO_UID: NOBODY, SUDO_GID: NOBODY };
  const run = await looplat(['-o', file, '--', 'sh', '-c', 'id -u; id -G'], { env });
  const target = await startWorkload('turns.js idle');
  await looplat(['-o', file, '-p', target.pid, '-d', '0.1'], { env });

  assert.equal(run.stdout, `${NOBODY}\n${NOBODY}\n`);
  assert.equal(fs.statSync(file).uid, NOBODY);
  assert.equal(JSON.parse(fs.readFileSync(file)).schema, 1);
});

test('a command\'s output is not part of a JSON report, and -d ends the command', async () => {
  const run = await looplat(['-d', '0.6', '--format', 'json', '--', NODE, '-e', 'console.log("listening"); setInterval(() => {}, 50)']);

  assertExit(run, 0, /listening/);
  assert.throws(() => process.kill(JSON.parse(run.stdout).loops[0].pid, 0), { code: 'ESRCH' });
});

test('--fail-over checks a command, whose own failure takes precedence', async () => {
  assertExit(await looplat(['--fail-over', '50ms', '--', NODE, '-e', STALL]), 3, /over --fail-over 50 ms/);
  assertExit(await looplat(['--fail-over', '5s', '--', NODE, '-e', STALL]), 0, /hold/);
  assertExit(await looplat(['--fail-over', '50ms', '--', NODE, '-e', `${STALL} process.exitCode = 7`]), 1, /exited with status 7/);
});

test('killing looplat leaves no BPF object, and the target running', async () => {
  const target = await startWorkload('pool.js starveRead');
  const profiler = await attach(['-p', target.pid]);
  const fdinfo = `/proc/${profiler.pid}/fdinfo`;
  const ids = new Set(fs.readdirSync(fdinfo).flatMap((fd) => fs.readFileSync(path.join(fdinfo, fd), 'utf8').match(/(?<=^prog_id:\t)\d+/m) ?? []));
  target.go();
  profiler.process.kill('SIGKILL');
  await Promise.all([target.message('done'), profiler.ended]);

  assert.ok(ids.size >= 8);
  for (const id of ids) while ((await new Child('bpftool', ['prog', 'show', 'id', id]).ended).status === 0);
});

test('place applies the rule to a described job', async () => {
  assertHas(await runPlace(['--ms', '290', '--pure']), { verdict: 'offload', plan: null });
  assertHas((await runPlace(['--ms', '290', '--stateful'])).plan, { slices: 37 });
  assertHas(await runPlace(['--ms', ' 20 MS ', '--pure']), { verdict: 'slice' });
  for (const text of ['1m30s', '1 min 30 s', '0h1.5M', '1m29s1000ms']) {
    assertHas((await runPlace(['--ms', '1', '--budget', text])).rule, { budget_ms: 90_000 });
  }
  assertHas(await runPlace(['--ms', '0.5']), { verdict: 'leave' });
  assertHas(await runPlace(['--ms', '20', '--cause', 'ZLIB']), { verdict: 'offload' });
  assert.match((await looplat(['place', '--ms', '290', '--pure'])).stdout, /^OFFLOAD {2}Above the 50 ms offload line/);
});

test('a calibration file may have a BOM, CRLF, quotes and comments', async () => {
  const env = { XDG_CACHE_HOME: createTempDirectory() };
  fs.mkdirSync(path.join(env.XDG_CACHE_HOME, 'looplat'));
  fs.writeFileSync(path.join(env.XDG_CACHE_HOME, 'looplat/node.calibration'), '\uFEFF[Costs]\r\nWorker-Start = "44 MS" # on the big hosts\r\n YIELD=0.2ms\r\n');

  assertHas((await runPlace(['--ms', '290'], { env })).rule, { worker_start_source: 'calibrated', offload_line_ms: 100 });
});

test('calibrate caches its measurements', async () => {
  const env = { XDG_CACHE_HOME: createTempDirectory() };

  assertExit(await looplat(['calibrate', '--node', '/bin/true'], { env }), 1, /is it Node\.js/);
  assert.match((await looplat(['calibrate', '--node', NODE], { env })).stdout, /^A worker starts in \d/);
  const { rule } = await runPlace(['--ms', '290'], { env });
  assert.equal(rule.worker_start_source, 'calibrated');
  assert.ok(Math.abs(rule.offload_line_ms - rule.worker_start_ms * 50 / 22) < 0.01);
  assertHas((await runPlace(['--ms', '290', '--worker-start', '44ms'], { env })).rule, { offload_line_ms: 100, worker_start_source: 'given' });
});
