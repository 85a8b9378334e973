import type { IncomingMessage } from 'node:http';
import { RowgateError } from '../../plugin/errors';
import { within } from '../../timing/timers';

const MAX_BYTES_EACH = 10 * 1024 * 1024;
const MAX_BYTES_IN_ALL = 256 * 1024 * 1024;

export interface RequestBody {
  /** What has been read. Unless `isWhole`, the rest is still in the request, and can be sent only once. */
  start: Buffer;
  isWhole: boolean;
  release(): void;
}

async function nextChunk(chunks: AsyncIterator<unknown>, silenceMs: number): Promise<Buffer | undefined> {
  const next = chunks.next();
  if (await within(silenceMs, next)) return (await next).value as Buffer | undefined;
  throw new RowgateError('upload_stalled', `No more of the request's body came for ${silenceMs / 1000} s.`);
}

/** Keeps the bodies of proxied requests, so that they can be sent again after a refusal. */
export class RequestBodies {
  private keptBytes = 0;

  async keep(request: IncomingMessage, silenceMs: number): Promise<RequestBody> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const release = () => {
      this.keptBytes -= bytes;
      bytes = 0;
    };
    const hasRoomFor = (more: number) => bytes + more <= MAX_BYTES_EACH && this.keptBytes + more <= MAX_BYTES_IN_ALL;

    const { 'content-length': declared, 'transfer-encoding': framing } = request.headers;
    let isWhole = hasRoomFor(Number(declared ?? 0));
    try {
      const incoming = isWhole && (declared ?? framing) ? request.iterator({ destroyOnReturn: false }) : undefined;
      while (incoming && isWhole) {
        const chunk = await nextChunk(incoming, silenceMs);
        if (!chunk) break;
        isWhole = hasRoomFor(chunk.length);
        chunks.push(chunk);
        bytes += chunk.length;
        this.keptBytes += chunk.length;
      }
      await incoming?.return?.();
    } catch (error) {
      release();
      throw error;
    }
    return { start: Buffer.concat(chunks.splice(0)), isWhole, release };
  }
}
