import { once } from 'node:events';
import { createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import type { StepSpec, WorkflowSpec } from '../support/api';
import { onCleanup } from '../support/cleanup';
import { injectedClock } from '../support/clock';
import { startDestination, type Script } from '../support/destination';
import { callStep, limiterStep, N_COLUMN, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';

export const FASTEST = { requests: '25', per: 'second' };
export const GAP_MS = 40;

export function setSecret(name: string, value: string): void {
  process.env[`ROWGATE_SECRET_${name}`] = value;
  onCleanup(() => delete process.env[`ROWGATE_SECRET_${name}`]);
}

export const pairs = (values: object) => Object.entries(values).map(([name, value]) => ({ name, value }));

/** Runs rows through one call with no limiter, and gives that step's cells. */
export async function callWith(inputs: object, rows: object[] = [{}], columns?: WorkflowSpec['columns']) {
  const { api } = await startTestServer();
  const sheet = await api.build({
    columns: columns ?? Object.keys(rows[0]),
    steps: [{ action_id: 'http_api_call', inputs: { method: 'POST', ...inputs } }],
  });
  await sheet.addRows(rows);
  return (await sheet.finished()).map((row) => row.cells.http_api_call_1);
}

/** Listens on loopback until cleanup, which also cuts what is still connected. Gives the port. */
export async function listen(server: Server): Promise<number> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** A destination that writes its own bytes, for replies that an HTTP server would not give. */
export async function startRawDestination(answer: (socket: Socket) => void) {
  const sockets: Socket[] = [];
  const server = createServer((socket) =>
    socket.once('data', () => {
      sockets.push(socket);
      answer(socket);
    }),
  );
  return { url: `http://127.0.0.1:${await listen(server)}`, sockets };
}

export const paced = (url: string): StepSpec[] => [limiterStep(FASTEST), callStep(url)];

/** A chain and its destination, on a store whose clock stands still until the test moves it. */
export async function frozenChain(script?: Script, steps: (url: string) => StepSpec[] = paced) {
  // A row waits between attempts on a timer of its process, which the store's clock does not move.
  useTimings({ retryWaitsMs: [0, 0] });
  let nowMs = Date.parse('2030-01-07T09:00:00Z');
  const clock = await injectedClock(nowMs);
  const [{ api }, destination] = await Promise.all([
    startTestServer(clock.store('workflows')),
    startDestination(script),
  ]);
  const sheet = await api.build({ columns: [N_COLUMN, 'team'], steps: steps(destination.url) });
  const status = () => sheet.steps[0].get('/limiter');
  const advance = (ms: number) => clock.set((nowMs += ms));

  /** Waits until the slot at the present time has been taken and its call has been judged. */
  const settled = () =>
    until(async () => {
      const found = await status();
      const isOver = found.paused || found.waiting === 0 || Date.parse(found.next_release_at) > nowMs;
      return found.released > 0 && found.in_flight === 0 && isOver && found;
    }, 'the lane to come to rest');

  /** Moves the clock to the lane's next slot, lets that call happen, and gives the time that it had to wait. */
  async function nextSlot(): Promise<number> {
    const waitMs = Date.parse((await settled()).next_release_at) - nowMs;
    await advance(waitMs);
    // Waking the limiter by hand saves waiting for the sweep.
    await sheet.steps[0].configure({});
    await settled();
    return waitMs;
  }

  return { sheet, destination, status, advance, settled, nextSlot, now: () => nowMs, run: () => clock.runFrom(nowMs) };
}

export const WHILE_PENDING = {
  reply_rules: [{ if: [{ variable: '{{reply.body.state}}', operator: 'is', values: ['pending'] }], then: 'not_ready' }],
};
