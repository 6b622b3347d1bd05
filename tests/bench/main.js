'use strict';
const os = require('node:os');
const { cleanUp } = require('../e2e/harness');
const { ROUNDS } = require('./harness');

const BENCHMARKS = { ...require('./overhead'), ...require('./applications'), ...require('./attach'), ...require('./footprint'), ...require('./soak') };

async function main(names) {
  const unknown = names.find((name) => !BENCHMARKS[name]);
  if (unknown) throw new Error(`'${unknown}' is not one of ${Object.keys(BENCHMARKS).join(', ')}`);
  console.log(`${os.cpus().length} x ${os.cpus()[0].model}, Linux ${os.release()}, Node.js ${process.version}.`);
  console.log(`Medians of ${ROUNDS} rounds, with standard errors or quartiles.`);
  process.on('SIGINT', () => cleanUp().then(() => process.exit(130)));
  for (const name of names.length ? names : Object.keys(BENCHMARKS)) await BENCHMARKS[name]().finally(cleanUp);
}

main(process.argv.slice(2));
