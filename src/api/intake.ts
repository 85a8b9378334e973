/** Serves the addresses for incoming rows. They take no API key, so they stand apart from /api/v1. */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { MAX_INCOMING_ROWS, type IntakeAddress } from '../engine/adding/intake';
import type { Engine } from '../engine/engine';
import { RowgateError } from '../plugin/errors';
import { readIncomingRows } from './incoming-rows';
import { anyObject, count, failure, listOf, object, text } from './shapes';

const PATH = '/intake/:workflow_id/:token';
const MAX_REQUESTS_A_SECOND = 100;
/** A page on any site may post here. The token is the only credential, so the browser lends that page nothing. */
const CORS_HEADERS = {
  'Access-Control-Allow-Origin': '*',
  'Access-Control-Allow-Headers': 'Content-Type, Idempotency-Key',
  'Access-Control-Expose-Headers': 'Retry-After',
};

type Request = { Params: { workflow_id: string; token: string }; Body: Buffer | undefined };

const addressOf = ({ params }: FastifyRequest<Request>) => ({ workflowId: params.workflow_id, token: params.token });

export const intakeUrl = (origin: string, { workflowId, token }: IntakeAddress) =>
  `${origin}/intake/${workflowId}/${token}`;

const asContent = (schema: object) => ({ schema });
const SCHEMA = {
  operationId: 'postIntake',
  tags: ['Rows'],
  summary: "Add and run rows through a workflow's intake_url, with no API key. If one is rejected, none is added",
  params: object({ workflow_id: text, token: text }),
  headers: object({}, { 'Idempotency-Key': text }),
  body: {
    content: {
      'application/json': asContent({ oneOf: [anyObject, listOf(anyObject, MAX_INCOMING_ROWS)] }),
      'application/x-www-form-urlencoded': asContent(anyObject),
      'multipart/form-data': asContent(anyObject),
    },
  },
  response: {
    200: {
      description: 'Success',
      ...object({ status: count, data: object({ rows_received: count, ignored: listOf(text) }) }),
    },
    default: { description: 'Failure', ...failure },
  },
};

/** `app` must be a scope of its own, because these routes read bodies in their own way. */
export function mountIntake(app: FastifyInstance, engine: Engine): void {
  /** When the latest requests were let in, oldest first. */
  const letInAt: number[] = [];
  function refuseIfBusy() {
    if (letInAt.length === MAX_REQUESTS_A_SECOND && performance.now() - letInAt[0]! < 1000) {
      throw new RowgateError('too_many_requests', `Send at most ${MAX_REQUESTS_A_SECOND} requests a second.`);
    }
  }

  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_, bytes, done) => done(null, bytes));
  app.addHook('onRequest', (_, reply, done) => done(void reply.headers(CORS_HEADERS)));
  app.options(PATH, { schema: { hide: true } }, (_, reply) => reply.status(204).send());
  app.post<Request>(PATH, {
    schema: SCHEMA,
    // This runs before the body is read. A wrong token is not counted, or anyone could keep the true senders out.
    async onRequest(request) {
      refuseIfBusy();
      await engine.intake.check(addressOf(request));
      refuseIfBusy();
      if (letInAt.push(performance.now()) > MAX_REQUESTS_A_SECOND) letInAt.shift();
    },
    async handler(request) {
      const { body = Buffer.alloc(0), headers } = request;
      const rows = await readIncomingRows(body, headers['content-type']);
      const idempotencyKey = headers['idempotency-key']?.toString() || undefined;
      return { status: 200, data: await engine.intake.receive(addressOf(request), rows, idempotencyKey) };
    },
  });
}
