import { notConfigured, type Limiters } from '../gate/limiter/limiters';
import { asList } from '../store/store';
import type { KeptRow } from './types';

interface Page {
  cursor: string;
  rows?: { rowId: string; lane: string; data?: string }[];
}

export async function readGivenUp(limiters: Limiters, id: string, cursor: string): Promise<Page> {
  const page = await limiters.call<Page | false>('limiter.givenUp', { id, cursor });
  if (!page) throw notConfigured(id);
  return page;
}

/** Redis's scan may give a row twice, and so may a caller who submits each row again and sees it fail again. */
export async function* eachGivenUp<Data>(readPage: (cursor: string) => Promise<Page>): AsyncGenerator<KeptRow<Data>> {
  const seen = new Set<string>();
  let cursor = '0';
  do {
    const page = await readPage(cursor);
    for (const { rowId, lane, data } of asList(page.rows ?? [])) {
      if (seen.has(rowId)) continue;
      seen.add(rowId);
      yield { rowId, key: lane || undefined, data: (data && JSON.parse(data)) as Data };
    }
    cursor = page.cursor;
  } while (cursor !== '0');
}
