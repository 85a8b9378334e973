/** Calls through the forward proxy that the environment names. */
import http from 'node:http';
import https from 'node:https';
import { isIPv6, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { getProxyForUrl } from 'proxy-from-env';
import { RowgateError } from '../plugin/errors';

export const clientFor = (url: URL) => (url.protocol === 'https:' ? https : http);

/** A URL's host as sockets take it: an IPv6 address has no brackets. */
export const hostnameOf = ({ hostname }: URL) => (hostname.startsWith('[') ? hostname.slice(1, -1) : hostname);

/** The login in a URL, as Basic authentication spells it. */
export function basicTokenOf({ username, password }: URL): string | undefined {
  return username || password ? Buffer.from(unescape(`${username}:${password}`)).toString('base64') : undefined;
}

export function proxyFor(url: URL): URL | undefined {
  const proxy = process.env.ROWGATE_USE_ENV_PROXY === '1' ? getProxyForUrl(url.href) : '';
  if (!proxy) return undefined;
  if (/^https?:/i.test(proxy) && URL.canParse(proxy)) return new URL(proxy);
  // The value is not quoted, since it may hold a password.
  const variable = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  throw new RowgateError('invalid_proxy', `${variable} must be an http:// or https:// URL.`);
}

export function logInToProxy(call: http.ClientRequest, proxy: URL): void {
  const token = basicTokenOf(proxy);
  if (token) call.setHeader('Proxy-Authorization', `Basic ${token}`);
}

/** Asks the proxy for a connection to a host. */
export function tunnel(proxy: URL, host: string, port: number, timeoutMs: number): Promise<Socket> {
  const target = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const call = clientFor(proxy).request({
    host: hostnameOf(proxy),
    port: proxy.port,
    method: 'CONNECT',
    path: target,
    agent: false,
    timeout: timeoutMs,
  });
  // Set only now, because Node would check an HTTPS proxy's certificate against this header.
  call.setHeader('Host', target).setHeader('Connection', 'keep-alive');
  logInToProxy(call, proxy);

  return new Promise((resolve, reject) => {
    call.on('timeout', () => call.destroy(new Error('no answer')));
    call.on('error', (error: NodeJS.ErrnoException) => reject(new Error(`the proxy: ${error.code ?? error.message}`)));
    call.on('connect', ({ statusCode }, socket) => {
      if (statusCode === 200) return resolve(socket.setTimeout(0));
      socket.destroy();
      reject(new Error(`the proxy answered HTTP ${statusCode}`));
    });
    call.end();
  });
}
