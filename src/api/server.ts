import type { AddressInfo, Socket } from 'node:net';
import { join } from 'node:path';
import fastifyStatic from '@fastify/static';
import fastifySwagger from '@fastify/swagger';
import fastify, { LogController, type FastifyBaseLogger, type FastifyInstance } from 'fastify';
import { openEngine, type Engine, type EngineOptions } from '../engine/engine';
import { toError } from '../plugin/errors';
import { within } from '../timing/timers';
import { TIMINGS } from '../timing/timings';
import { mountApi, noSuchRoute } from './api';
import { parseBody } from './body';
import { sendFailure } from './failures';
import { mountIntake } from './intake';
import { mountMetrics } from './metrics';
import { LimitProxy } from './proxy/proxy';

export interface ServerOptions extends EngineOptions {
  host: string;
  /** 0 picks a free one. */
  port: number;
  apiKey: string;
}

export interface Server {
  url: string;
  /** Waits for the calls in flight. False, with the cause in the log, if one was cut off or its result not saved. */
  close(): Promise<boolean>;
}

const MAX_BODY_BYTES = 1024 * 1024;
const SECURITY_HEADERS = {
  'Content-Security-Policy': "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'no-referrer',
};

/** The API, the builder page and the workers, in one process. */
export async function startServer(options: ServerOptions): Promise<Server> {
  return serveEngine(await openEngine(options), options);
}

/** Serves and starts an engine, and closes it in the end. */
export async function serveEngine(
  engine: Engine,
  options: Omit<ServerOptions, 'connection' | 'namespace'>,
): Promise<Server> {
  const { host, port, apiKey, log } = options;
  const { proxiedAtCloseMs, requestsAtCloseMs } = TIMINGS;
  const proxy = new LimitProxy(engine.openForProxy(), log);
  const app = await createApp(engine, proxy, apiKey, log);
  const sockets = new Set<Socket>();
  app.server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  const close = async () => {
    const closing = Promise.all([engine.stopWork(), proxy.close(proxiedAtCloseMs)]);
    const requestsEnded = app.close();
    // Browsers open connections in advance, and Node would wait for those as for requests.
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    const [isAllSaved, cutOff] = await closing;
    if (cutOff > 0) log.error({ calls: cutOff }, 'Proxied calls have not ended in time, and are cut off');
    if (cutOff > 0 || !(await within(requestsAtCloseMs, requestsEnded))) app.server.closeAllConnections();
    await engine.close();
    return isAllSaved && cutOff === 0;
  };
  try {
    await app.listen({ host, port, listenTextResolver: () => 'listening' });
  } catch (error) {
    await close();
    throw error;
  }
  engine.start();
  const bound = (app.server.address() as AddressInfo).port;
  return { url: `http://${host.includes(':') ? `[${host}]` : host}:${bound}`, close };
}

async function createApp(
  engine: Engine,
  proxy: LimitProxy,
  apiKey: string,
  log: FastifyBaseLogger,
): Promise<FastifyInstance> {
  const app = fastify({
    loggerInstance: log,
    logController: new LogController({ disableRequestLogging: true }),
    bodyLimit: MAX_BODY_BYTES,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 4096 },
    // The upstream may accept a path that this router cannot decode.
    frameworkErrors: (error, request, reply) =>
      void (proxy.takes(request, reply) || sendFailure(error, request, reply)),
    return503OnClosing: false,
  });
  // Route schemas feed OpenAPI. Bodies are checked in api.ts, for errors in our words, and replies go as they are.
  app.setValidatorCompiler(() => () => true);
  app.setSerializerCompiler(() => (data) => JSON.stringify(data));
  // Every body is JSON, whatever its Content-Type says: `curl -d` calls it a form.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (request, bytes: Buffer, done) => {
    try {
      done(null, parseBody(bytes, request.routeOptions.config.parse));
    } catch (error) {
      done(toError(error));
    }
  });
  app.setErrorHandler(sendFailure);
  app.setNotFoundHandler(noSuchRoute);
  app.addHook('onRequest', (request, reply, done) => {
    if (proxy.takes(request, reply)) return;
    reply.headers(SECURITY_HEADERS);
    done();
  });

  await app.register(fastifySwagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'rowgate', version: '1' },
      components: { securitySchemes: { apiKey: { type: 'http', scheme: 'bearer' } } },
    },
  });
  await app.register(fastifyStatic, { root: join(__dirname, '..', '..', 'page'), wildcard: false });
  await app.register((api, _, done) => done(void mountApi(api, engine, apiKey)), { prefix: '/api/v1' });
  await app.register((intake, _, done) => done(void mountIntake(intake, engine)));
  mountMetrics(app, engine, apiKey);
  app.get('/openapi.json', { schema: { operationId: 'getOpenApi', summary: 'This description' } }, () => app.swagger());
  app.get(
    '/healthz',
    { schema: { operationId: 'getHealth', summary: '200 while Redis answers and takes writes, else 503' } },
    async () => {
      await engine.ping();
      return { status: 200, data: { redis: 'ok' } };
    },
  );
  return app;
}
