/** Gets a request its connection: a kept one or a new one, straight to the destination or through a proxy. */
import type http from 'node:http';
import type { Duplex } from 'node:stream';
import { limitIdleTime, MAX_IDLE_MS } from './idle-connections';
import { clientFor, hostnameOf, logInToProxy, proxyFor, tunnel } from './forward-proxy';
import { publicAddressOf, publicLookup, refuseUnlessPublic } from './public-address';
import type { Request } from './request';

export const CONNECT_WITHIN_MS = 10_000;

/** `path` stands in for the URL's path and query, and is sent as it is. */
type Target = Pick<Request, 'url' | 'isHostFromRow'> & { method: string; path?: string };

const agents = new Map<string, http.Agent>();

/** Trusted and untrusted hosts have pools of their own, so that a row cannot borrow a trusted connection. */
function agentFor(url: URL, isHostFromRow: boolean, tunnelsThrough?: URL): http.Agent {
  const name = `${url.protocol} ${isHostFromRow} ${tunnelsThrough?.href}`;
  let agent = agents.get(name);
  if (agent) return agent;

  agent = new (clientFor(url).Agent)({
    keepAlive: true,
    timeout: MAX_IDLE_MS,
    maxFreeSockets: 1024,
    ...(isHostFromRow && { lookup: publicLookup }),
  });
  if (tunnelsThrough) useTunnels(agent, tunnelsThrough, url.protocol === 'https:', isHostFromRow);
  agents.set(name, agent);
  return agent;
}

function useTunnels(agent: http.Agent, proxy: URL, isSecure: boolean, isHostFromRow: boolean): void {
  const startTls = agent.createConnection.bind(agent);
  const connect = async (options: http.ClientRequestArgs) => {
    // The proxy is given the address that was checked. Given the name, it could look up another.
    const host = isHostFromRow ? await publicAddressOf(options.host!) : options.host!;
    const socket = await tunnel(proxy, host, Number(options.port), CONNECT_WITHIN_MS);
    return isSecure ? (startTls({ ...options, socket } as http.ClientRequestArgs) as Duplex) : socket;
  };
  agent.createConnection = (options, done: (error: Error | null, socket?: Duplex) => void) =>
    void connect(options).then((socket) => done(null, socket), done);
}

/** Starts to connect, and writes nothing yet. `onReady` is called once the request could be written at once. */
export function connect(target: Target, onReady: () => void): http.ClientRequest {
  const { method, url, isHostFromRow, path = url.pathname + url.search } = target;
  if (isHostFromRow) refuseUnlessPublic(url);
  const proxy = proxyFor(url);
  // Many proxies tunnel only to port 443, so plain HTTP is handed to them as a request where that is safe.
  const isHandedOver = proxy && url.protocol === 'http:' && !isHostFromRow;
  const peer = isHandedOver ? proxy : url;
  // Given the URL itself, Node would send its login, and copy all its parts several times for each call.
  const call = clientFor(peer).request({
    host: hostnameOf(peer),
    port: peer.port,
    method,
    agent: agentFor(peer, isHostFromRow, isHandedOver ? undefined : proxy),
    path: isHandedOver ? url.origin + path : path,
  });
  if (isHandedOver) logInToProxy(call.setHeader('Host', url.host), proxy);

  limitIdleTime(call, peer.origin);
  return call.once('socket', (socket) => {
    if (call.reusedSocket) onReady();
    else if (peer.protocol === 'https:') socket.once('secureConnect', onReady);
    else if (socket.connecting) socket.once('connect', onReady);
    else onReady();
  });
}
