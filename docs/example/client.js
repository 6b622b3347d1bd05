// Sends requests to the server until it exits.
'use strict';
const { once } = require('node:events');
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');

/** @param {string} path @param {number} pauseMs */
async function requestRepeatedly(path, pauseMs) {
  const agent = new http.Agent({ keepAlive: true });
  for (;;) {
    const [response] = await once(http.get({ host: '127.0.0.1', port: process.argv[2], path, agent }), 'response');
    await once(response.resume(), 'end');
    await sleep(pauseMs);
  }
}

process.on('disconnect', () => process.exit());
Promise.all([requestRepeatedly('/upload', 700), requestRepeatedly('/prices', 400), requestRepeatedly('/row', 1)]).catch(() => process.exit());
