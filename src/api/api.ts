/** Mounts the routes of /api/v1. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, onRequestHookHandler } from 'fastify';
import type { Engine } from '../engine/engine';
import { RowgateError, show, type Problem } from '../plugin/errors';
import type { Values } from '../plugin/values';
import { checkBody, checkQuery } from './body';
import { ONE_SHEET, whyLeftOut } from './left-out';
import { operationIdOf, type Route } from './route';
import { catalogueRoutes } from './routes/catalogue';
import { importRoutes } from './routes/imports';
import { rowRoutes } from './routes/rows';
import { sharedLimitRoutes } from './routes/shared-limits';
import { stepRoutes } from './routes/steps';
import { userRoutes } from './routes/user';
import { workflowRoutes } from './routes/workflows';
import { count, failure, object, problems, text } from './shapes';

const ROUTES = {
  Workflows: workflowRoutes,
  Steps: stepRoutes,
  Rows: [...rowRoutes, ...importRoutes],
  'Shared limits': sharedLimitRoutes,
  Catalogue: catalogueRoutes,
  User: userRoutes,
};
const NO_KEYS = object({});
const CLIENT_GONE = new RowgateError('client_gone', 'The client closed the connection.');

type Params = Partial<
  Record<'workflow_id' | 'sheet_id' | 'action_instance_id' | 'import_id' | 'row_id' | 'name', string>
>;

const digest = (key: string) => createHash('sha256').update(key).digest();

export function noSuchRoute({ method, url }: { method: string; url: string }): never {
  const [path = ''] = url.split('?');
  throw new RowgateError(
    'not_found',
    `There is no route ${method} ${path}. ${whyLeftOut(path) ?? 'See /openapi.json.'}`,
  );
}

declare module 'fastify' {
  interface FastifyContextConfig {
    parse?: Route['parse'];
  }
}

export function requireKey(apiKey: string): onRequestHookHandler {
  const expected = digest(apiKey);
  return (request, reply, done) => {
    reply.header('Cache-Control', 'no-store');
    const [, key = ''] = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '') ?? [];
    if (key !== '' && timingSafeEqual(digest(key), expected)) return done();
    done(new RowgateError('unauthorized', 'Send the API key in the header "Authorization: Bearer <key>".'));
  };
}

export function mountApi(app: FastifyInstance, engine: Engine, apiKey: string): void {
  app.addHook('onRequest', requireKey(apiKey));
  app.setNotFoundHandler(noSuchRoute);
  for (const [tag, routes] of Object.entries(ROUTES)) for (const route of routes) mount(app, engine, tag, route);
}

function mount(app: FastifyInstance, engine: Engine, tag: string, route: Route): void {
  const pathNames = route.path.match(/(?<=:)\w+/g) ?? [];
  app.route<{ Params: Params; Querystring: Values }>({
    method: route.method,
    url: route.path,
    bodyLimit: route.maxBodyBytes,
    config: { parse: route.parse },
    schema: {
      operationId: operationIdOf(route),
      tags: [tag],
      summary: route.summary,
      security: [{ apiKey: [] }],
      params: object(Object.fromEntries(pathNames.map((name) => [name, text]))),
      ...(route.takesIdempotencyKey && { headers: object({}, { 'Idempotency-Key': text }) }),
      ...(route.body && { body: route.body }),
      response: {
        200: { description: 'Success', ...object({ status: count, data: route.data }, { warnings: problems }) },
        default: { description: 'Failure', ...failure },
      },
    },
    async handler({ params, query, headers, protocol, host, body = {} }, reply) {
      checkQuery(query);
      const { workflow_id: workflowId = '', sheet_id: sheetId = workflowId, name = '' } = params;
      if (sheetId !== workflowId) {
        throw new RowgateError('not_found', `There is no sheet ${show(sheetId)}. ${ONE_SHEET}`);
      }
      if (!route.checksOwnBody) checkBody(route.body ?? NO_KEYS, body);
      const warnings: Problem[] = [];
      const warn = (more: Problem[]) => void warnings.push(...more);
      const gone = new AbortController();
      reply.raw.on('close', () => gone.abort(CLIENT_GONE));
      const data = await route.handle({
        engine,
        workflowId,
        stepId: params.action_instance_id ?? '',
        importId: params.import_id ?? '',
        rowId: params.row_id ?? '',
        name,
        origin: `${protocol}://${host}`,
        body,
        // An empty header is most likely a variable that was not set, and so no key.
        idempotencyKey: headers['idempotency-key']?.toString() || undefined,
        signal: gone.signal,
        warn,
      });
      return { status: 200, data, ...(warnings.length > 0 && { warnings }) };
    },
  });
}
