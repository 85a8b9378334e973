/** Judges a reply for `fetch` and the proxy alike, and keeps its call in flight while its body passes. */
import type { Feedback } from '../../plugin/feedback';
import { readBody } from '../../http/replies/body';
import { firstEventOf, MAX_JUDGED_BYTES, STREAM_TYPE } from '../../http/replies/parsed-body';
import { judgeWithRules, needsBodyUnder, sharedRulesIn } from '../../http/replies/shared-rules';
import { headerMap, type ReplyHead } from '../../http/replies/verdict';
import { within } from '../../timing/timers';
import { AGAIN } from './callers';
import type { Attempt } from './attempt';
import { costReader, type CostReader } from './reply-costs';

/** A refusal comes in one piece. A body that takes longer than this is passed on as it arrives. */
const HOLD_BACK_MS = 1000;
/** So much is read unasked, so that a short reply ends, and frees its place, even if nobody reads it. */
const READ_AHEAD_BYTES = 64 * 1024;

export interface Body {
  /** Gives nothing at the end. */
  read(): Promise<Uint8Array | undefined>;
  cancel(reason?: unknown): void;
}

export const bodyOfStream = (reader?: ReadableStreamDefaultReader<Uint8Array>): Body => ({
  read: async () => (await reader?.read())?.value,
  cancel: (reason) => void reader?.cancel(reason).catch(() => {}),
});

export interface Incoming extends ReplyHead {
  body: Body;
  /** How the bytes of `body` are compressed, if they are. */
  packing?: string;
  /** Whether the request can be sent again. */
  isRepeatable: boolean;
}

interface HeldBack {
  chunks: Uint8Array[];
  isWhole: boolean;
  /** What there is to judge: the whole body, or a stream up to its first event. */
  text?: string;
  /** The read that was under way, or had failed, when holding back ended. */
  pending?: Promise<Uint8Array | undefined>;
}

interface HoldBackOptions {
  headers: Map<string, string>;
  packing?: string;
  waitMs?: number;
}

export async function holdBack(body: Body, options: HoldBackOptions): Promise<HeldBack> {
  const { headers, packing, waitMs = HOLD_BACK_MS } = options;
  const chunks: Uint8Array[] = [];
  const textSoFar = () => readBody(Buffer.concat(chunks), packing, headers.get('content-type')).text;
  const isStream = STREAM_TYPE.test(headers.get('content-type') ?? '');
  // Part of a compressed stream cannot be unpacked, and waiting for all of it would hold up its first events.
  if (isStream && packing) return { chunks, isWhole: false };

  const until = performance.now() + waitMs;
  for (let bytes = 0; bytes <= MAX_JUDGED_BYTES; bytes += chunks.at(-1)!.length) {
    const pending = body.read();
    const chunk = (await within(until - performance.now(), pending)) ? await pending.catch(() => null) : null;
    if (chunk === null) return { chunks, isWhole: false, pending };
    if (chunk === undefined) return { chunks, isWhole: true, text: textSoFar() };
    chunks.push(chunk);
    if (isStream && firstEventOf(textSoFar())) return { chunks, isWhole: false, text: textSoFar() };
  }
  return { chunks, isWhole: false };
}

/** A reply can quote the caller's credentials, so none of it is stored. */
export function storable(feedback: Feedback, status: number): Feedback {
  const why = feedback.verdict === 'pause' ? ': credit or a quota is used up' : '';
  return { ...feedback, reason: feedback.reason && `HTTP ${status}${why}` };
}

/** Gives the body to pass on, or `AGAIN` for a refusal that the caller need not see. */
export async function receive(attempt: Attempt, reply: Incoming, unreadMs: number): Promise<Body | typeof AGAIN> {
  const { method, status, body, packing } = reply;
  const headers = headerMap(reply.headers);
  const rules = sharedRulesIn(attempt.limit.replyRules);
  const isNeeded = needsBodyUnder(rules, { method, status, headers });
  const held: HeldBack = isNeeded ? await holdBack(body, { headers, packing }) : { chunks: [], isWhole: false };
  const { name, feedback } = judgeWithRules({ method, status, headers, text: held.text }, rules);
  const report: Feedback = { ...storable(feedback, status), usedUp: undefined };
  attempt.reportUsedUp(feedback.usedUp);

  if (name === 'slow_down') {
    attempt.finish(report);
    if (reply.isRepeatable && attempt.mayRepeat) {
      body.cancel();
      return AGAIN;
    }
  }
  const costs = costReader(attempt.limit.units, headers.get('content-type') ?? '', packing);
  for (const chunk of held.chunks) await costs?.write(chunk);
  if (!held.isWhole) return passing(attempt, body, held, { report, costs, unreadMs });
  attempt.finish(report, await costs?.end());
  return { read: () => Promise.resolve(held.chunks.shift()), cancel: () => {} };
}

/** Finishes the attempt when the body ends, fails or is cancelled, or when nobody has asked for more for `unreadMs`. */
function passing(
  attempt: Attempt,
  body: Body,
  { chunks, pending }: HeldBack,
  { report, costs, unreadMs }: { report: Feedback; costs?: CostReader; unreadMs: number },
): Body {
  let isReading = false;
  let ending: Promise<void> | undefined;
  const unread = setTimeout(() => void (isReading || end(false)), unreadMs).unref();
  const end = (isWhole: boolean) =>
    (ending ??= (async () => {
      clearTimeout(unread);
      const stated = await costs?.end();
      // A reply that was cut short says nothing of whether `read_from` fits.
      attempt.finish(isWhole || stated || !costs ? report : undefined, stated);
    })());

  async function readChunk(): Promise<Uint8Array | undefined> {
    try {
      const chunk = await (pending ?? body.read());
      pending = undefined;
      if (!chunk) await end(true);
      else if (!ending) await costs?.write(chunk);
      return chunk;
    } catch (error) {
      await end(false);
      throw error;
    }
  }

  // Reading ahead and the caller's own reads share one body, so each read waits for the one before.
  let lastRead = Promise.resolve<Uint8Array | undefined>(undefined);
  const readNext = () => (lastRead = lastRead.then(readChunk));
  const ahead = chunks.splice(0).map((chunk) => Promise.resolve<Uint8Array | undefined>(chunk));
  async function readAhead(): Promise<void> {
    for (let bytes = 0; bytes <= READ_AHEAD_BYTES;) {
      ahead.push(readNext());
      const chunk = await ahead.at(-1)!.catch(() => undefined);
      bytes += chunk?.length ?? Infinity;
    }
  }
  void readAhead();

  return {
    async read() {
      isReading = true;
      try {
        return await (ahead.shift() ?? readNext());
      } finally {
        isReading = false;
        if (!ending) unread.refresh();
      }
    },
    cancel(reason) {
      body.cancel(reason);
      void end(false);
    },
  };
}
