// A server with three kinds of work. A client in a child process generates the load.
'use strict';
const { fork } = require('node:child_process');
const http = require('node:http');
const { checksum, priceTable, renderRow } = require('./handlers');

/** @type {Record<string, (() => unknown) | undefined>} */
const routes = { '/upload': checksum, '/prices': priceTable, '/row': renderRow };

/** @param {http.IncomingMessage} request @param {http.ServerResponse} response */
async function handleRequest(request, response) {
  const route = routes[request.url ?? ''];
  response.statusCode = route ? 200 : 404;
  response.end(String(await route?.()));
}

const server = http.createServer(handleRequest).listen(0, '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  fork(require.resolve('./client'), [String(port)]);
});
