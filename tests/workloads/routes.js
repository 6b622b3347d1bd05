// One service on each HTTP framework. Route N stalls in a function named workN, which gets only a
// number, so the request has to be found in the frames and promises above it.
'use strict';
const fs = require('node:fs');
const http = require('node:http');
const http2 = require('node:http2');
const https = require('node:https');
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const vm = require('node:vm');
const { isMainThread, parentPort, Worker } = require('node:worker_threads');

const ROUTE_COUNT = 20;
const [framework, ...flags] = process.argv.slice(2);
// A module's variables outlive a request, so they must not be taken for the current one.
let lastRequest;
let isStalling = false;

const compileWork = (name) => vm.runInThisContext(
  `(function ${name}(ms) { for (const end = performance.now() + ms; performance.now() < end;); })`, `/srv/app/${name}.js`);
const works = Array.from({ length: ROUTE_COUNT }, (_, index) => compileWork(`work${index}`));
const runBackgroundJob = compileWork('runBackgroundJob');

async function queryLater(index, ms) {
  await new Promise(setImmediate);
  works[index](ms);
}

async function loadRecord(index, ms) {
  await queryLater(index, ms);
}

// The shapes of code between a handler and its work.
const services = [
  (index, ms) => works[index](ms),
  loadRecord,
  (index, ms) => Promise.all([loadRecord(index, ms), null]),
  (index, ms) => sleep(0).then(() => works[index](ms)),
];

function serve(index, ms) {
  isStalling = ms > 0;
  return services[index % services.length](index, Number(ms));
}

const getName = (index) => `items${String.fromCharCode(97 + index)}`;
const forEachRoute = (addRoute) => works.forEach((_, index) => addRoute(`/${getName(index)}/:id`, index));
const findIndex = (url) => url.charCodeAt('/api/items'.length) - 97;
const readTlsOptions = () => ({ key: fs.readFileSync(process.env.TLS_KEY), cert: fs.readFileSync(process.env.TLS_CERT) });

async function handlePlain(request, response) {
  lastRequest = request;
  await serve(findIndex(request.url), request.headers['x-ms']);
  response.end('ok');
}

function createExpressApp(express) {
  const router = express.Router();
  forEachRoute((route, index) => router.get(route, async (request, response) => {
    lastRequest = request;
    await serve(index, request.headers['x-ms']);
    response.send('ok');
  }));
  const app = express();
  // `delete` turns the object into a hash table.
  if (flags.includes('dictionary')) app.use((request, response, next) => next(void delete request.statusMessage));
  return app.use('/api', router);
}

async function waitForever() {
  await sleep(1);
  fs.writeSync(1, '{"blocked": true}\n');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

const servers = {
  blocking: () => http.createServer(async function blockingHandler(request, response) {
    await waitForever();
    response.end();
  }),
  http: () => http.createServer(handlePlain),
  http2: () => http2.createServer(handlePlain),
  http2Streams: () => http2.createServer().on('stream', async (stream, headers) => {
    await serve(findIndex(headers[':path']), headers['x-ms']);
    stream.respond({ ':status': 200 });
    stream.end('ok');
  }),
  callbacks: () => http.createServer((request, response) => {
    // With only one callback, V8 would inline it into the loop's own function.
    setImmediate(() => {});
    setImmediate(() => {
      isStalling = request.headers['x-ms'] > 0;
      works[findIndex(request.url)](Number(request.headers['x-ms']));
      response.end('ok');
    });
  }),
  express4: () => http.createServer(createExpressApp(require('express'))),
  express5: () => http.createServer(createExpressApp(require('express5'))),
  https: () => https.createServer(readTlsOptions(), createExpressApp(require('express'))),
  async fastify() {
    const app = require('fastify')();
    forEachRoute((route, index) => app.get(`/api${route}`, async (request) => {
      await serve(index, request.headers['x-ms']);
      return 'ok';
    }));
    await app.ready();
    return app.server;
  },
  koa() {
    const [Koa, { Router }] = [require('koa'), require('@koa/router')];
    const router = new Router({ prefix: '/api' });
    forEachRoute((route, index) => router.get(route, async (context) => {
      await serve(index, context.get('x-ms'));
      context.body = 'ok';
    }));
    return http.createServer(new Koa().use(router.routes()).callback());
  },
  hono() {
    const app = new (require('hono').Hono)();
    app.use(async (context, next) => { await next(); });
    forEachRoute((route, index) => app.get(`/api${route}`, async (context) => {
      await serve(index, context.req.header('x-ms'));
      return context.text('ok');
    }));
    return require('@hono/node-server').createAdaptorServer({ fetch: app.fetch });
  },
  async nest() {
    const [{ Controller, Get, Headers, Module }, { NestFactory }] = [await import('@nestjs/common'), await import('@nestjs/core')];
    class ItemController {}
    class AppModule {}
    forEachRoute((route, index) => {
      const name = getName(index);
      ItemController.prototype[name] = async function handle(ms) {
        await serve(index, ms);
        return 'ok';
      };
      Headers('x-ms')(ItemController.prototype, name, 0);
      Get(route)(ItemController.prototype, name, Object.getOwnPropertyDescriptor(ItemController.prototype, name));
    });
    Controller('api')(ItemController);
    Module({ controllers: [ItemController] })(AppModule);
    const app = await NestFactory.create(AppModule, { logger: false });
    return (await app.init()).getHttpServer();
  },
  graphql() {
    const { buildSchema, graphql } = require('graphql');
    const schema = buildSchema('type Query { item(index: Int, ms: Int): String }');
    const rootValue = { item: async ({ index, ms }, context, info) => `${await serve(index, ms)} ${info.fieldName}` };
    return http.createServer(async (request, response) => {
      const index = findIndex(request.url);
      const source = `query LoadTheItemNumber${index} { item(index: ${index}, ms: ${request.headers['x-ms']}) }`;
      response.end(JSON.stringify(await graphql({ schema, source, rootValue })));
    });
  },
};

async function main() {
  const server = await servers[framework]();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  if (!isMainThread) parentPort.postMessage(server.address().port);
  else console.log(JSON.stringify({ ready: true, port: server.address().port }));
  // It starts inside a request that then finishes, as a lazily started job does.
  server.once(framework.startsWith('http2') ? 'stream' : 'request', (request) => setInterval(() => runBackgroundJob(request && lastRequest !== null && isStalling ? 20 : 0), 200));
}

if (isMainThread && flags.includes('worker')) {
  new Worker(process.argv[1], { argv: [framework] }).on('message', (port) => console.log(JSON.stringify({ ready: true, port })));
} else {
  main();
}
