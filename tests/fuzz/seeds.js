// Writes first inputs for each fuzzer into DIRECTORY/NAME. Usage: seeds.js DIRECTORY [RECORDING...]
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const { transformSync } = require('esbuild');

const [directory, ...recordings] = process.argv.slice(2);

function writeSeed(fuzzer, name, contents) {
  fs.mkdirSync(path.join(directory, fuzzer), { recursive: true });
  fs.writeFileSync(path.join(directory, fuzzer, name), contents);
}

// Lays objects out as tests/fuzz/interpreters.c expects. A field is a word, or text.
function memoryOf(build) {
  const memory = Buffer.alloc(4096);
  let end = 32;
  const put = (...fields) => {
    const start = end;
    for (const field of fields) end = typeof field === 'string' ? end + memory.write(field, end, 'latin1') : memory.writeBigInt64LE(BigInt(field), end);
    end = (end + 15) & ~15;
    return start;
  };
  build(put).forEach((word, i) => memory.writeBigInt64LE(BigInt(word), 8 * i));
  return memory;
}

const zeros = (count) => Array(count).fill(0);
const smi = (number) => BigInt(number) << 32n;

function v8Memory(put) {
  const object = (type, ...fields) => put(put(0, smi(type)) + 1, ...fields) + 1;
  const string = (text) => object(8, smi(text.length), text);
  const bytes = (text) => object(135, smi(text.length), text);
  const source = object(9, smi(72), string('function f(g,...a){g(...a)}\n'), string('//# sourceMappingURL=data:;base64,e30=\n     '));
  const script = object(130, source, string('/srv/a.js'), ...zeros(5), smi(1));
  const bytecode = object(131, smi(3), bytes('\x02\x04\x02\x08'), '\x02\x03\x00');
  const shared = object(129, bytecode, object(133, 3 << 12, 0, 0, string('f'), smi(10), smi(27)), script, 1);
  const deopt = object(136, smi(3), object(136, smi(1), shared), shared, bytes('\x04'.padEnd(16, '\0')));
  const codes = [deopt, bytecode].map((data) => object(134, data, bytes('\x02\x04\x02\x08'), 64, ...zeros(8)) + 40);
  const frameBelow = (callerPc) => put(...zeros(3), smi(25), bytecode, 0, object(140, shared), 1, 3000, callerPc, ...zeros(5)) + 64;
  return [0, put(0, 0, 1), codes[0], frameBelow(codes[1])];
}

function pythonMemory(put) {
  const text = (characters) => put(1, 0, characters.length, 0, 0x64, characters);
  const code = put(1, 3, 0, 0, put(1, 0, 1, text('run_forever')), ...zeros(9), text('/srv/a.py'), 0, text('f'), put(1, 0, 5, 0, '\x80\x00\xe8\x42\x01'));
  return [1, put(0, put(code, 0, ...zeros(5), code + 10)), 0, 0];
}

writeSeed('interpreters', 'v8', memoryOf(v8Memory));
writeSeed('interpreters', 'python', memoryOf(pythonMemory));
const { map } = transformSync('export function first(value) {\n  return value + 1;\n}', { minify: true, sourcemap: true, sourcefile: 'a.js' });
writeSeed('source_map', 'plain', map);
writeSeed('source_map', 'index', `{"sections": [{"offset": {"line": 1, "column": 2}, "map": ${map}}]}`);
for (const file of recordings) writeSeed('recording', path.basename(file), fs.readFileSync(file));
