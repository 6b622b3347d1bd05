// Stacks that are hard to symbolize.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const { runScenario, waitForGo, repeatJob, createRepeatScenario, getTempPath } = require('./scenario_runner');

const ROUNDS = process.execArgv.some((flag) => /jitless|no-opt/.test(flag)) ? 1_500_000 : 12_000_000;
let sink = 1;

function mixBits(value, i) {
  let mixed = value;
  for (let round = 0; round < 3; round++) mixed = (Math.imul(mixed, 33) + i) % 1000003; // hot line
  return mixed;
}

function sumRange() {
  let value = sink;
  for (let i = 0; i < ROUNDS; i++) value = mixBits(value, i); // calling line
  sink = value;
}

function copyBuffers(from, to) {
  for (const end = performance.now() + 50; performance.now() < end;) to.set(from); // copying line
}

class Ledger {
  constructor() {
    for (const end = performance.now() + 30; performance.now() < end;);
  }

  settle() {
    for (const end = performance.now() + 30; performance.now() < end;);
  }

  static audit() {
    for (const end = performance.now() + 30; performance.now() < end;);
  }
}

function* produceRows() {
  for (const end = performance.now() + 30; performance.now() < end;);
  yield 1;
}

function 集計する() {
  for (const end = performance.now() + 30; performance.now() < end;);
}

function descend(depth) {
  if (depth) return descend(depth - 1) + 1;
  // Reading the clock allocates, and a collection under so many frames is slow.
  for (const end = performance.now() + 60; performance.now() < end;) {
    for (let i = 0; i < 10_000; i++) sink = (sink + i) & 0xffff;
  }
  return 0;
}

// (func (export "spin") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
const SPIN_WASM = Uint8Array.of(
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 1, 127, 0, 3, 2, 1, 0, 7, 8, 1, 4, 115, 112, 105, 110, 0, 0,
  10, 16, 1, 14, 0, 3, 64, 32, 0, 65, 1, 107, 34, 0, 13, 0, 11, 11,
);

// Each stack that can occur is outerN;innerN for one N. New functions are allocated continuously
// among garbage, so that collections move them and reuse their addresses.
function makePair(number) {
  return (0, eval)(`(function outer${number}(ms) {
    const inner${number} = function inner${number}() {
      for (const end = performance.now() + ms; performance.now() < end;) globalThis.garbage = [ms, {}];
    };
    inner${number}();
  })`);
}

runScenario({
  tiers: createRepeatScenario(sumRange, 3),
  async nativeLeaf() {
    const [from, to] = [new Uint8Array(8 << 20), new Uint8Array(8 << 20)];
    await createRepeatScenario(() => copyBuffers(from, to))();
  },
  async kinds() {
    const ledger = new Ledger();
    const evaluated = eval('(function fromEval() { for (const end = performance.now() + 30; performance.now() < end;); })');
    await waitForGo();
    for (const job of [() => new Ledger(), () => ledger.settle(), Ledger.audit, () => [...produceRows()], 集計する, evaluated]) {
      await repeatJob(job, 2, 5);
    }
    await repeatJob(() => { // anonymous
      for (const end = performance.now() + 30; performance.now() < end;);
    }, 2, 5);
  },
  async module() {
    const file = getTempPath('módulo.mjs');
    fs.writeFileSync(file, '\r\n\r\nexport function fromModule() {\r\n  for (const end = Date.now() + 40; Date.now() < end;);\r\n}\r\n');
    await createRepeatScenario((await import(file)).fromModule)();
  },
  async hostile() {
    const name = '\u001b[2J</script><img onerror=alert(1) src=x>';
    const source = `({ ${JSON.stringify(name)}() { for (const end = Date.now() + 40; Date.now() < end;); } })`;
    await createRepeatScenario(require('node:vm').runInThisContext(source, { filename: '/srv/\u001b]0;owned\u0007.js' })[name])();
  },
  deep: (depth) => createRepeatScenario(function startDescent() {
    descend(Number(depth));
  })(),
  async wasm() {
    const { spin } = new WebAssembly.Instance(new WebAssembly.Module(SPIN_WASM)).exports;
    await createRepeatScenario(function runKernel() {
      spin(150_000_000);
    })();
  },
  async compacting(seconds) {
    await waitForGo();
    for (let number = 0, end = performance.now() + seconds * 1000; performance.now() < end; number++) {
      const outer = makePair(number);
      await new Promise((resolve) => {
        setImmediate(outer, 11);
        setImmediate(resolve);
      });
      if (number % 4 === 0) globalThis.gc();
    }
  },
  async typescript() {
    const ts = require('typescript');
    const library = path.join(path.dirname(require.resolve('typescript')), 'lib.dom.d.ts');
    await createRepeatScenario(function compileProject() {
      ts.getPreEmitDiagnostics(ts.createProgram([library], { noEmit: true, types: [], lib: ['lib.es2020.d.ts'] }));
    }, 4)();
  },
});
