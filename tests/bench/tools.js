// The tools that are compared. Each attaches to a target, and returns `stop` and, if it is a process, `pid`.
'use strict';
const assert = require('node:assert/strict');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { Child, LOOPLAT, createTempDirectory } = require('../e2e/harness');
const { getRuntimePath, getToolPath, sendCommand, spawnOnCore } = require('./harness');

const BPFTRACE_PROFILER = `
  tracepoint:syscalls:sys_exit_epoll_pwait, tracepoint:syscalls:sys_exit_epoll_wait /pid == $1/ { @start[tid] = nsecs; }
  tracepoint:syscalls:sys_enter_epoll_pwait, tracepoint:syscalls:sys_enter_epoll_wait /pid == $1 && @start[tid]/ {
    @turns = hist(nsecs - @start[tid]);
  }
  profile:hz:999 /pid == $1/ { @stacks[ustack] = count(); }`;

// The command prints "watching" once its probes are attached.
const getBpftraceCommand = (program, ...args) => [
  'unshare', '--mount', 'sh', '-c', 'mount -t debugfs none /sys/kernel/debug; exec bpftrace -B none -e "$0" "$@"',
  `${program} interval:ms:100 /!@ready/ { @ready = 1; printf("watching\\n"); }`, ...args,
];

const getOutputPath = () => path.join(createTempDirectory(), 'profile');

// The tool prints `readyText` once attached. Its start and shutdown are not measured.
const createProgramTool = (buildCommand, readyText = 'watching') => async (target) => {
  const tool = spawnOnCore(0, ...buildCommand(target.pid));
  await tool.waitUntil(() => (tool.stderr + tool.stdout).includes(readyText));
  return {
    pid: tool.pid,
    async stop() {
      assert.ok(!tool.hasEnded, `a tool ended early: ${tool.stderr}`);
      tool.killProcessGroup();
      await tool.ended;
    },
  };
};

async function runJcmd(target, ...command) {
  const { status, stdout } = await new Child('jcmd', [target.pid, ...command]).ended;
  assert.equal(status, 0, stdout);
}

const TOOLS = {
  nothing: async () => ({ stop() {} }),
  baseline: createProgramTool((pid) => [getToolPath('floor'), pid]),
  looplat: createProgramTool((pid) => [LOOPLAT, '-p', pid, '-d', '1h']),
  perf: createProgramTool((pid) => ['perf', 'record', '-q', '-g', '-F999', '-e', 'cpu-clock', '-p', pid, '-o', getOutputPath(), '--', 'sh', '-c', 'echo watching; sleep 3600']),
  bpftrace: createProgramTool((pid) => getBpftraceCommand(BPFTRACE_PROFILER, pid)),
  // 250 Hz is the kernel's tick, at which looplat polls a turn.
  'py-spy': createProgramTool((pid) => [getRuntimePath('py-spy'), 'record', '--nonblocking', '-r', 250, '-p', pid, '-o', getOutputPath()], 'Sampling'),
  async V8(target) {
    await sendCommand(target, 'start');
    // The server is slower for a while after the profiler stops.
    return { stop: () => sendCommand(target, 'stop').then(() => sleep(2000)) };
  },
  async JFR(target) {
    await runJcmd(target, 'JFR.start', 'name=bench', 'settings=profile');
    return { stop: () => runJcmd(target, 'JFR.stop', 'name=bench') };
  },
};

module.exports = { TOOLS, getBpftraceCommand };
