import { STATUS_CODES } from 'node:http';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { RowgateError, type Problem } from '../plugin/errors';

/** Any other `RowgateError` is about the request's content: a 400. */
const STATUS_BY_CODE: Record<string, number> = {
  unauthorized: 401,
  not_found: 404,
  not_configured: 404,
  conflict: 409,
  too_many_requests: 429,
  format_too_new: 503,
  store_unavailable: 503,
  store_forbidden: 503,
  store_full: 507,
  store_evicts: 507,
};

function fail(reply: FastifyReply, status: number, message: string, errors?: Problem[]): void {
  if (status === 401) reply.header('WWW-Authenticate', 'Bearer');
  if (status === 429 || status === 503) reply.header('Retry-After', '1');
  void reply.status(status).send({ status, error: STATUS_CODES[status], message, ...(errors && { errors }) });
}

/** Gives every failure, Fastify's own too, the one shape. */
export function sendFailure(error: FastifyError | RowgateError, request: FastifyRequest, reply: FastifyReply): void {
  const { code, message } = error;
  if (error instanceof RowgateError) {
    const status = STATUS_BY_CODE[code] ?? 400;
    return fail(
      reply,
      status,
      message,
      error.errors ?? (status === 400 ? [{ field: 'body', code, message }] : undefined),
    );
  }
  const { statusCode = 500 } = error;
  if (statusCode === 413) return fail(reply, 413, `The body may have at most ${request.routeOptions.bodyLimit} bytes.`);
  if (statusCode === 400) return fail(reply, 400, message, [{ field: 'request', code: 'invalid_value', message }]);
  if (statusCode < 500) return fail(reply, statusCode, message);
  request.log.error({ route: request.routeOptions.url, stack: error.stack }, 'a request failed');
  fail(reply, 500, 'Something went wrong inside rowgate. Its log has the details.');
}
