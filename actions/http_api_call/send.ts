/**
 * Sends one request. It uses node:http itself, because pacing needs the moment between an open connection and the
 * first byte: to keep the gap there, and to know whether a call that failed was sent at all.
 */
import http from 'node:http';
import https from 'node:https';
import { RowgateError } from '../../src/plugin/errors';
import type { Departure } from '../../src/plugin/gate';
import { publicLookup, refuseUnlessPublic } from './public-address';
import type { Request } from './request';

export const MAX_REPLY_BYTES = 2 * 1024 * 1024;
const REPLY_WITHIN_MS = 30_000;
const CONNECT_WITHIN_MS = 10_000;
/** Under the 5 s after which many servers close an idle connection, so that a call is not written into a closing one. */
const IDLE_MS = 4000;

export interface Reply {
  type: 'reply';
  status: number;
  headers: http.IncomingHttpHeaders;
  text: string;
  isTooLarge: boolean;
}

export type Result = Reply | { type: 'unreachable' | 'unanswered'; cause: string } | { type: 'unsent' };

const agents = new Map<string, http.Agent>();

/** Trusted and untrusted hosts have pools of their own, so that a row cannot borrow a trusted connection. */
function agentFor({ url, isHostFromRow }: Request): http.Agent {
  const name = `${url.protocol}${isHostFromRow}`;
  const options = {
    keepAlive: true,
    timeout: IDLE_MS,
    maxFreeSockets: 1024,
    ...(isHostFromRow && { lookup: publicLookup }),
  };
  const agent = agents.get(name) ?? new (url.protocol === 'https:' ? https : http).Agent(options);
  agents.set(name, agent);
  return agent;
}

/** Rejects only if the host is not allowed. */
export function send(request: Request, depart: Departure): Promise<Result> {
  const { method, url } = request;
  if (request.isHostFromRow) refuseUnlessPublic(url);
  const isSecure = url.protocol === 'https:';
  const body = request.body === undefined ? undefined : Buffer.from(request.body);
  const call = (isSecure ? https : http).request(url, { method, agent: agentFor(request) });
  // Node writes a header's characters as single bytes, so other text goes as its UTF-8 bytes.
  for (const [name, value] of Object.entries(request.headers))
    call.setHeader(name, Buffer.from(value).toString('latin1'));
  if (body) call.setHeader('Content-Length', body.length);

  let timer: NodeJS.Timeout;
  const allow = (ms: number, what: string) => {
    clearTimeout(timer);
    timer = setTimeout(() => call.destroy(new Error(`no ${what} within ${ms / 1000} s`)), ms);
  };

  return new Promise<Result>((resolve, reject) => {
    let isSent = false;
    let hasFailed = false;
    let refusalSoFar: (() => Reply) | undefined;
    const fail = (error: NodeJS.ErrnoException) => {
      hasFailed = true;
      if (error instanceof RowgateError) return reject(error);
      resolve(refusalSoFar?.() ?? { type: isSent ? 'unanswered' : 'unreachable', cause: error.code ?? error.message });
    };
    const write = async () => {
      clearTimeout(timer);
      const mayGo = await depart();
      if (hasFailed) return;
      if (!mayGo) {
        resolve({ type: 'unsent' });
        return void call.destroy();
      }
      isSent = true;
      allow(REPLY_WITHIN_MS, 'reply');
      call.end(body);
    };

    allow(CONNECT_WITHIN_MS, 'connection');
    call.on('error', fail);
    call.on('socket', (socket) => {
      if (call.reusedSocket) void write();
      else socket.once(isSecure ? 'secureConnect' : 'connect', () => void write());
    });
    call.on('response', (response) => {
      const { statusCode: status = 0, headers } = response;
      const chunks: Buffer[] = [];
      let bytes = 0;
      const reply = (): Reply => {
        const text = new TextDecoder().decode(Buffer.concat(chunks));
        return { type: 'reply', status, headers, text, isTooLarge: bytes > MAX_REPLY_BYTES };
      };
      // An error status says enough, even if its body is cut off.
      if (status >= 300) refusalSoFar = reply;
      response.on('error', fail).on('end', () => resolve(reply()));
      response.on('data', (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes <= MAX_REPLY_BYTES) return void chunks.push(chunk);
        resolve(reply());
        call.destroy();
      });
    });
  }).finally(() => clearTimeout(timer));
}
