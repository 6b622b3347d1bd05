// Starts the benchmarks' targets, and summarizes measurements.
'use strict';
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { Child, NODE, ROOT, findFreePort, sum } = require('../e2e/harness');

const ROUNDS = Number(process.env.ROUNDS ?? 9);
const NETTY_JARS = ['common', 'buffer', 'transport', 'codec', 'codec-http', 'resolver'].map((name) => `netty-${name}`);
const CLASS_PATH = [...NETTY_JARS, 'jctools-core'].map((name) => `/usr/share/java/${name}.jar`).join(':');

const getToolPath = (name) => path.join(ROOT, 'build/tests/bench', name);
const getRuntimePath = (name) => execFileSync(path.join(ROOT, 'scripts/runtimes'), [name], { encoding: 'utf8' }).trim();
// The targets and the tool share core 0, and the load has core 1.
const spawnOnCore = (core, ...command) => new Child('taskset', ['-c', core, ...command]);

function quantile(values, share) {
  const sorted = [...values].sort((a, b) => a - b);
  const position = share * (sorted.length - 1);
  return sorted[Math.floor(position)] * (1 - position % 1) + sorted[Math.ceil(position)] * (position % 1);
}

function readCpuNs(pid) {
  const threads = fs.readdirSync(`/proc/${pid}/task`);
  return sum(threads.map((tid) => parseInt(fs.readFileSync(`/proc/${pid}/task/${tid}/schedstat`, 'utf8'))));
}

async function sendCommand(child, command) {
  child.stdout = '';
  child.process.stdin.write(`${command}\n`);
  return child.waitUntil(() => child.messages[0]);
}

function getTargetCommand(name, size, port) {
  if (name === 'netty') return ['java', '-cp', CLASS_PATH, path.join(__dirname, 'NettyServer.java'), port];
  if (name === 'asyncio' || name === 'fastapi') return [getRuntimePath('python-3.12'), path.join(__dirname, 'target_server.py'), name];
  return [NODE, path.join(__dirname, 'target_server.js'), name, size];
}

async function startTarget(name, size = '') {
  const port = await findFreePort();
  const target = spawnOnCore(0, ...getTargetCommand(name, size, port));
  target.port = (await target.message('ready')).port ?? port;
  return target;
}

// The process's peak, plus its BPF maps and programs.
function readMemoryMb(pid) {
  const readNumber = (file, pattern) => Number(fs.readFileSync(`/proc/${pid}/${file}`, 'utf8').match(pattern)?.[1] ?? 0);
  const kernelBytes = sum(fs.readdirSync(`/proc/${pid}/fdinfo`).map((fd) => readNumber(`fdinfo/${fd}`, /^memlock:\s+(\d+)/m)));
  return (readNumber('status', /^VmHWM:\s+(\d+)/m) / 1024 + kernelBytes / 2 ** 20).toFixed(1);
}

// "median (first quartile to third)"
function formatQuartiles(values, unit, digits = 1) {
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => quantile(values, share).toFixed(digits));
  return `${middle}${unit} (${low} to ${high})`;
}

module.exports = { ROUNDS, formatQuartiles, getRuntimePath, getToolPath, quantile, readCpuNs, readMemoryMb, sendCommand, spawnOnCore, startTarget };
