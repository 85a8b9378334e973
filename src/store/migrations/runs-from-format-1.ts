/** Moves a stored `rowgate run` from where format 1 kept it. No script can do that, as the two places differ in their hash tags. */
import type { Redis } from 'ioredis';
import { connect, type Client, type Connection } from '../connection';
import { Store, type Place } from '../store';

/** Format 1 gave each run a namespace of its own. */
const formerPlaceOf = ({ namespace, area }: Place): Place => ({
  namespace: `${namespace}.${area}`,
  area: 'workflows',
});

/** Fails if the place holds data of a newer format. */
async function inspect(connection: Connection, { namespace, area }: Place) {
  const store = new Store({ connection, namespace }, area);
  return { prefix: store.prefix, state: await store.formatState().finally(() => store.close()) };
}

/** A run is where its `workflows` key is, which is therefore the last to move. */
const LAST_KEY = 'workflows';

async function withBothPlaces<T>(
  connection: Connection,
  place: Place,
  work: (client: Client, found: { from: string; to: string; isToMove: boolean; state: FormatState }) => Promise<T> | T,
): Promise<T> {
  const former = await inspect(connection, formerPlaceOf(place));
  const present = await inspect(connection, place);
  const [from, to] = [former.prefix, present.prefix];
  const client = connect(connection, true).on('error', () => {});
  try {
    const isToMove = (await client.exists(from + LAST_KEY)) > (await client.exists(to + LAST_KEY));
    return await work(client, { from, to, isToMove, state: present.state });
  } finally {
    client.disconnect();
  }
}

type FormatState = Awaited<ReturnType<Store['formatState']>>;

/** Changes nothing. A run that has yet to move is `old`. */
export function formatStateOf(connection: Connection, place: Place): Promise<FormatState> {
  return withBothPlaces(connection, place, (_, { isToMove, state }) => (isToMove ? 'old' : state));
}

/** Needs the run's lock. If it is cut off, the next call goes on. The keys are migrated in their new place. */
export function moveFormerRun(connection: Connection, place: Place): Promise<void> {
  return withBothPlaces(connection, place, async (client, { from, to, isToMove }) => {
    if (!isToMove) return;
    if ((await client.get(`${from}format`)) === '1') await client.set(`${to}format`, 1);
    // This key stays. Without it, the earlier version would find no run, and send every row again.
    await client.set(`${from}format`, 2);

    const match = `${from.replace(/[\\*?[\]]/g, '\\$&')}*`;
    const nodes: Redis[] = 'nodes' in client ? client.nodes('master') : [client];
    for (const node of nodes) {
      for await (const keys of node.scanStream({ match, count: 1000 }) as AsyncIterable<string[]>) {
        const names = keys.map((key) => key.slice(from.length)).filter((name) => !['format', LAST_KEY].includes(name));
        await Promise.all(names.map((name) => moveKey(client, from + name, to + name)));
      }
    }
    await moveKey(client, from + LAST_KEY, to + LAST_KEY);
  });
}

/** The key may be gone: it can expire, and SCAN can give it twice. */
async function moveKey(client: Client, from: string, to: string): Promise<void> {
  if (!client.isCluster) {
    await client
      .rename(from, to)
      .catch((error: Error) => error.message.includes('no such key') || Promise.reject(error));
    return;
  }
  // The two places have different hash tags, and a Cluster renames only within one.
  const [ttlMs, dump] = await Promise.all([client.pttl(from), client.dumpBuffer(from)]);
  if (dump) await client.restore(to, ttlMs === -1 ? 0 : Math.max(ttlMs, 1), dump, 'REPLACE');
  await client.unlink(from);
}
