import { constants } from 'node:os';

/** Under `npm start` one Ctrl-C arrives twice: from the terminal, and passed on by npm. */
const ECHO_MS = 1000;

/**
 * Aborts, with the signal's name as its reason, when the process is asked to stop. Asked a second time, the process
 * exits at once. Stored rows are safe either way; only calls in flight can repeat.
 */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  let firstAtMs: number | undefined;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      firstAtMs ??= performance.now();
      if (performance.now() - firstAtMs > ECHO_MS) process.exit(exitCodeFor(name));
      controller.abort(name);
    });
  }
  return controller.signal;
}

/** What a shell reports for a process that this signal ended. */
export const exitCodeFor = (name: NodeJS.Signals): number => 128 + constants.signals[name];
