// Decodes a recording as docs/recording.md describes it, for observations that no report prints.
'use strict';
const fs = require('node:fs');

const FILE_HEADER_BYTES = 16;
const BLOCK_HEADER_BYTES = 12;

// Returns the items of each block.
function splitBlocks(bytes) {
  const blocks = [];
  for (let offset = FILE_HEADER_BYTES; offset < bytes.length; offset += BLOCK_HEADER_BYTES + blocks.at(-1).length) {
    blocks.push(bytes.subarray(offset + BLOCK_HEADER_BYTES).subarray(0, bytes.readUInt32LE(offset)));
  }
  return blocks;
}

// Yields each item's tag, with its text or its fields' values.
function* decodeItems(bytes) {
  let offset = 0;
  let previousValues = [];
  const readVarint = () => {
    let number = 0n;
    for (let shift = 0n; ; shift += 7n) {
      number |= BigInt(bytes[offset] & 0x7f) << shift;
      if (bytes[offset++] < 0x80) return number;
    }
  };

  while (offset < bytes.length) {
    const tag = Number(readVarint());
    const end = Number(readVarint()) + offset;
    if (tag === 0) previousValues = [];
    const values = (previousValues[tag] ??= Array(64).fill(0n));
    for (let mask = tag > 1 ? readVarint() : 0n, index = 0; mask; mask >>= 1n, index++) {
      const zigzag = mask & 1n ? readVarint() : 0n;
      values[index] = BigInt.asUintN(64, values[index] + ((zigzag >> 1n) ^ -(zigzag & 1n)));
    }
    yield [tag, tag === 1 ? bytes.toString('utf8', offset, end - 1) : values.map(Number)];
    offset = end;
  }
}

// A sample's `stack` is an array of frames, leaf first.
function decodeRecording(file) {
  const recording = { threads: [], samples: [], turns: [] };
  let texts, functions, stacks, labelSets;
  const handlers = {
    0: () => ([texts, functions, stacks, labelSets] = [[null], [null], [[]], [{}]]),
    1: (text) => texts.push(text),
    2: ([name, path, line, endLine, module]) => functions.push({ name: texts[name], file: texts[path], line, endLine, module: texts[module] }),
    3: ([caller, id, currentLine, isForwarding]) => stacks.push([{ ...functions[id], currentLine, isForwarding: Boolean(isForwarding) }, ...stacks[caller]]),
    5: (fields) => recording.threads.push({ pid: fields[1], isPool: Boolean(fields[8]), parentPid: fields[13], labels: labelSets[fields[14]] }),
    8: (fields) => recording.samples.push({ stack: stacks[fields[1]], callbackId: fields[14], triggerId: fields[15] }),
    9: (fields) => recording.turns.push({ stoppedMs: fields[15] / 1e6, isPartial: Boolean(fields[22]), isOngoing: Boolean(fields[23]) }),
    18: ([next, key, value]) => labelSets.push({ ...labelSets[next], [texts[key]]: texts[value] }),
  };

  for (const [tag, contents] of decodeItems(Buffer.concat(splitBlocks(fs.readFileSync(file))))) handlers[tag]?.(contents);
  return recording;
}

module.exports = { decodeRecording };
