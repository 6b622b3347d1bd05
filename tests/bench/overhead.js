// What each tool adds to a server's CPU time for each request. docs/performance.md explains the method.
'use strict';
const { sum } = require('../e2e/harness');
const { ROUNDS, getToolPath, quantile, readCpuNs, sendCommand, spawnOnCore, startTarget } = require('./harness');
const { TOOLS, getBpftraceCommand } = require('./tools');

const WINDOW_MS = Number(process.env.WINDOW_MS ?? 2000);
const WARM_UP_MS = 6000;
// A tool does its one-off work, such as symbolizing the common functions, in its first second or so.
const SETTLE_MS = 1200;
const STACK_PEERS = ['perf', 'bpftrace'];

// `hasRareCosts` selects the mean. Otherwise outliers, such as major collections, are trimmed.
const WORKLOADS = {
  http: { peers: STACK_PEERS },
  api: { peers: [...STACK_PEERS, 'V8'] },
  light: { server: 'api', connectionCount: 1, thinkUs: 300, peers: STACK_PEERS },
  pool: { hasRareCosts: true, peers: STACK_PEERS },
  stalling: { connectionCount: 1, peers: STACK_PEERS },
  asyncio: { peers: [...STACK_PEERS, 'py-spy'] },
  fastapi: { connectionCount: 8, hasRareCosts: true, peers: [...STACK_PEERS, 'py-spy'] },
  netty: { peers: ['perf', 'JFR'] },
};

const EVENT_COUNTER = `
  tracepoint:raw_syscalls:sys_enter /pid == $1 || pid == $2/ { @syscall = count(); }
  tracepoint:syscalls:sys_enter_epoll_pwait, tracepoint:syscalls:sys_enter_epoll_wait /pid == $1 || pid == $2/ { @wait = count(); }
  tracepoint:sched:sched_switch /cpu == 0/ { @switch = count(); }`;

const median = (values) => quantile(values, 0.5);
const getErrorOfMedian = (values) => 0.93 * (quantile(values, 0.75) - quantile(values, 0.25)) / Math.sqrt(values.length);
const runLoad = async (load, ms) => (await sendCommand(load, ms)).cycles;
const countRequests = (bursts) => sum(bursts.map(([requestCount]) => requestCount));
const sumCpuNs = (bursts) => sum(bursts.map(([, cpuNs]) => cpuNs));
const getRequestNs = (bursts) => sumCpuNs(bursts) / countRequests(bursts);
const measureUnitCosts = async () => (await spawnOnCore(0, getToolPath('unrelated_process')).ended).messages[0];

// Returns the number of system calls, epoll waits and context switches for each request.
async function countEvents(load, servers) {
  const counter = spawnOnCore(1, ...getBpftraceCommand(EVENT_COUNTER, ...servers.map(({ pid }) => pid)));
  await counter.waitUntil(() => counter.stdout.includes('watching'));
  const requestCount = countRequests((await runLoad(load, WINDOW_MS)).flat());
  counter.process.kill('SIGINT');
  const { stdout } = await counter.ended;
  return Object.fromEntries([...stdout.matchAll(/^@(syscall|wait|switch): (\d+)/gm)].map(([, name, count]) => [name, count / requestCount]));
}

// The logarithm of A's CPU time for each request, relative to B's.
function getLogRatio(cycles, hasRareCosts) {
  const compare = (group) => Math.log(getRequestNs(group.map(([a]) => a)) / getRequestNs(group.map(([, b]) => b)));
  if (hasRareCosts) return compare(cycles);
  const quarter = Math.floor(cycles.length / 4);
  const middle = cycles.map((cycle) => compare([cycle])).sort((a, b) => a - b).slice(quarter, cycles.length - quarter);
  return sum(middle) / middle.length;
}

async function measureWindow({ load, servers, hasRareCosts }, toolName, serverIndex) {
  const tool = await TOOLS[toolName](servers[serverIndex]);
  const readToolNs = () => (tool.pid ? readCpuNs(tool.pid) : 0);
  await runLoad(load, SETTLE_MS);
  const startNs = readToolNs();
  const cycles = await runLoad(load, WINDOW_MS);
  const collector = (readToolNs() - startNs) / sumCpuNs(cycles.map((cycle) => cycle[serverIndex]));
  const unitCosts = await measureUnitCosts();
  await tool.stop();
  // The machine's speed lasts for seconds, so the next measurement is comparable.
  const unprofiledCosts = await measureUnitCosts();
  const addedCosts = Object.fromEntries(Object.entries(unitCosts).map(([name, cost]) => [name, cost - unprofiledCosts[name]]));
  return { logRatio: getLogRatio(cycles, hasRareCosts), collector, addedCosts, requestNs: getRequestNs(cycles.flat()) };
}

// Each round attaches the tool to A and then to B, which cancels any difference between the two.
function summarizeRounds(rounds, eventCounts) {
  const windows = rounds.flat();
  const getAddedCost = (name) => median(windows.map(({ addedCosts }) => addedCosts[name]));
  const targets = rounds.map(([onA, onB]) => Math.exp((onA.logRatio - onB.logRatio) / 2) - 1);
  const getEventShare = (getCost, requestNs) => sum(Object.entries(eventCounts).map(([name, count]) => count * getCost(name))) / requestNs;
  const hostWideShares = windows.map(({ addedCosts, requestNs }) => addedCosts.interrupts + getEventShare((name) => addedCosts[name], requestNs));
  const parts = {
    target: median(targets),
    collector: median(windows.map(({ collector }) => collector)),
    // A tool's teardown adds interrupts to the measurement without it, which must not count in its favor.
    'host-wide': getEventShare(getAddedCost, median(windows.map(({ requestNs }) => requestNs))) + Math.max(getAddedCost('interrupts'), 0),
  };
  const standardError = Math.hypot(getErrorOfMedian(targets), getErrorOfMedian(hostWideShares));
  const formatPercent = (share) => (100 * share).toFixed(2).padStart(6);

  return [
    `${formatPercent(sum(Object.values(parts)))}% ±${formatPercent(standardError).trim()}`,
    ...Object.entries(parts).map(([name, share]) => `${name} ${formatPercent(share)}`),
    `other processes pay ${Object.keys(eventCounts).sort().map((name) => `${getAddedCost(name).toFixed(0)} ns a ${name}`).join(', ')}`,
  ].join('  ');
}

async function measureWorkload(name, { server = name, connectionCount = 32, thinkUs = 0, hasRareCosts, peers }) {
  const servers = [await startTarget(server), await startTarget(server)];
  const load = spawnOnCore(1, getToolPath('paired_load'), connectionCount, thinkUs, ...servers.flatMap(({ port, pid }) => [port, pid]));
  const toolNames = process.env.TOOLS?.split(',') ?? ['nothing', 'baseline', 'looplat', ...peers];
  const roundsByTool = new Map(toolNames.map((toolName) => [toolName, []]));
  const setup = { load, servers, hasRareCosts };

  await runLoad(load, WARM_UP_MS);
  const eventCounts = await countEvents(load, servers);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [toolName, rounds] of roundsByTool) {
      const windows = [];
      // Alternating the order cancels a drift.
      for (const index of round % 2 ? [1, 0] : [0, 1]) windows[index] = await measureWindow(setup, toolName, index);
      rounds.push(windows);
    }
  }
  const requestNs = median([...roundsByTool.values()].flat(2).map((window) => window.requestNs));
  console.log(`\n${name}: ${(requestNs / 1000).toFixed(1)} µs a request;`, Object.entries(eventCounts).map(([event, count]) => `${event} ${count.toFixed(2)}`).join(', '));
  for (const [toolName, rounds] of roundsByTool) console.log(`  ${toolName.padEnd(9)}${summarizeRounds(rounds, eventCounts)}`);
}

module.exports = Object.fromEntries(Object.entries(WORKLOADS).map(([name, workload]) => [name, () => measureWorkload(name, workload)]));
