import { once } from 'node:events';
import { destination, pino } from 'pino';
import { startServer } from '../api/server';
import { RowgateError } from '../plugin/errors';
import { readAlertUrl } from './alert-url';
import { loadApiKey } from './data-dir';
import { openRedis } from './open-redis';
import type { ServeOptions } from './options';
import { stopSignal } from './stop-signal';

const UNKNOWN_HOST = 'this machine has no such address. Name one of its own with --host, or 0.0.0.0 for all';
const LISTEN_ADVICE: Record<string, string> = {
  EADDRINUSE: 'the port is in use. Stop the program that has it, or name another with --port',
  EACCES: 'this user may not open that port. Name one above 1023 with --port',
  EADDRNOTAVAIL: UNKNOWN_HOST,
  ENOTFOUND: UNKNOWN_HOST,
  EAI_AGAIN: UNKNOWN_HOST,
};

function invitation(url: string, apiKey: string): string {
  // Output that is no terminal ends up in a log, and whoever supplied the key knows it already.
  if (process.env.ROWGATE_API_KEY && !process.stdout.isTTY) return `Sign in with ROWGATE_API_KEY at:\n${url}/`;
  // A browser never sends the part after "#", so the key stays out of request logs and proxies.
  return `This link signs you in:\n${url}/#key=${encodeURIComponent(apiKey)}`;
}

/** Runs the API, the builder page and the workers until the process is asked to stop. Gives the exit code. */
export async function serve(options: ServeOptions): Promise<number> {
  const { namespace, host, port } = options;
  const stop = stopSignal();
  const stopped = once(stop, 'abort');
  // A terminal that has been closed fails every write, which must not cut the shutdown short.
  const log = pino(destination({ dest: process.stderr.fd, sync: true }).on('error', () => {}));

  const alertUrl = readAlertUrl();
  const apiKey = await loadApiKey(options.dataDir);
  const redis = await openRedis(options, log, 'host');
  let isClean: boolean;
  try {
    const server = await startServer({
      connection: redis.connection,
      namespace,
      host,
      port,
      apiKey,
      log,
      alertUrl,
    }).catch((error: NodeJS.ErrnoException) => {
      const advice = LISTEN_ADVICE[error.code ?? ''];
      throw advice ? new RowgateError('cannot_listen', `Cannot listen on ${host} port ${port}: ${advice}.`) : error;
    });
    console.log(`rowgate is running. ${invitation(server.url, apiKey)}`);

    await stopped;
    log.info({ signal: stop.reason }, 'Stopping once the calls in flight have finished; signal again to exit at once');
    isClean = await server.close();
  } finally {
    await redis.close();
  }
  log.info('Stopped');
  return isClean ? 0 : 1;
}
