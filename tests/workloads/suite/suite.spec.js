// A test suite for any of the Node.js runners. It blocks the loop only if BLOCK_MS is set.
'use strict';
const { it } = globalThis.it ? globalThis : require('node:test');

function computeFor(ms) {
  for (const end = Date.now() + ms; Date.now() < end;);
}

// A slow module load.
computeFor(150);

it('blocks the loop', () => computeFor(Number(process.env.BLOCK_MS ?? 0)));
it('waits for a timer', () => new Promise((resolve) => setTimeout(resolve, 20)));
// Together these exceed the limit, and some runners run them all in one turn.
it('is short, 1', () => computeFor(20));
it('is short, 2', () => computeFor(20));
it('is short, 3', () => computeFor(20));
it('is short, 4', () => computeFor(20));
it('is short, 5', () => computeFor(20));
it('is short, 6', () => computeFor(20));
it('is short, 7', () => computeFor(20));
it('is short, 8', () => computeFor(20));
it('loads a package', () => {
  require('fastify');
});
