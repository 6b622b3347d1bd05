'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { LOOPLAT, assertExit, createTempDirectory, looplat, registerCleanup, startWorkload, test, waitUntil } = require('./harness');

function startTop(target) {
  const socket = path.join(createTempDirectory(), 'tmux');
  const tmux = (...args) => execFileSync('tmux', ['-u', '-S', socket, '-f', '/dev/null', ...args], { encoding: 'utf8' });
  const script = `trap : INT; before=$(stty -g); ${LOOPLAT} top -p ${target.pid}; [ "$before" = "$(stty -g)" ] && echo restored; sleep 100`;
  tmux('new-session', '-d', '-x', '80', '-y', '24', script);
  registerCleanup(() => tmux('kill-server'));
  target.go();
  const screen = () => tmux('capture-pane', '-p');
  return { tmux, waitForMatch: (pattern) => waitUntil(() => screen().match(pattern)).catch(() => assert.match(screen(), pattern)) };
}

test('top shows loops and hotspots, survives resizing, and restores the terminal', async () => {
  const { tmux, waitForMatch } = startTop(await startWorkload('incident.js endless'));

  await waitForMatch(/BLOCKED[^]*node \d+ \(incident\.js\) +\d+% +\d+ ms .*[▁-█][^]*SLICE +renderPage +\S*incident\.js:\d+ +\d+ runs/);
  tmux('send-keys', 'Enter');
  await waitForMatch(/slices\s+of[^]*Enter back/);
  for (const [columns, lines] of [[10, 3], [1, 1], [160, 50]]) tmux('resize-window', '-x', columns, '-y', lines);
  await waitForMatch(/slices\s+of[^]*onTimer/);
  tmux('send-keys', 'Enter');
  await waitForMatch(/^(.*\n){49}↑ ↓ choose/);
  tmux('send-keys', 'q');
  await waitForMatch(/looplat used[^]*restored/);
  assert.equal(tmux('display-message', '-p', '#{alternate_on}#{cursor_flag}'), '01\n');
});

test('top shows the stall that is happening now, and Ctrl-C ends it', async () => {
  const { tmux, waitForMatch } = startTop(await startWorkload('hangs.js later'));

  await waitForMatch(/now: +node \d+ \(hangs\.js\) is stalled, for at least .*spinForever/);
  tmux('send-keys', 'C-c');
  await waitForMatch(/restored/);
});

test('top needs a terminal', async () => {
  assertExit(await looplat(['top', '-p', process.pid]), 1, /needs a terminal/);
});
