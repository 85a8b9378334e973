/** Judges a `Response` that the user's own function has resolved with, and leaves its body for the user to read. */
import { bodyOfStream, holdBack, storable } from '../gate/callers/reply';
import { costReader, type CostReader } from '../gate/callers/reply-costs';
import type { Units } from '../gate/shared/rules';
import { parseBody, STREAM_TYPE } from '../http/replies/parsed-body';
import type { ReplyRule } from '../http/replies/reply-rules';
import { judgeWithRules, needsBodyUnder } from '../http/replies/shared-rules';
import { headerMap, type Verdict } from '../http/replies/verdict';
import type { Cost } from '../plugin/action';

/** The `Response` of a package such as undici is no instance of the global class. */
export const isResponse = (value: unknown): value is Response =>
  Object.prototype.toString.call(value) === '[object Response]';

/** A `Response` does not tell its request's method, so the least safe one is assumed. */
export const headOf = ({ status, headers }: Response) => ({ method: 'POST', status, headers: headerMap(headers) });

/** Whether it is a success that its body may yet turn into a failure. */
export const mayHideFailure = (response: Response, rules: ReplyRule[]) =>
  response.ok && needsBodyUnder(rules, headOf(response));

const isUnread = ({ body, bodyUsed }: Response) => !bodyUsed && body?.locked === false;

const copyOf = (response: Response) => bodyOfStream((response.clone().body as ReadableStream<Uint8Array>).getReader());

/** As much of the body as a verdict needs. It gives nothing of one that has been read, is too long, or is too slow. */
export async function peek(response: Response, waitMs?: number, signal?: AbortSignal): Promise<string | undefined> {
  if (response.body === null) return '';
  if (!isUnread(response)) return undefined;
  const copy = copyOf(response);
  signal?.addEventListener('abort', () => copy.cancel());
  const { text } = await holdBack(copy, { headers: headOf(response).headers, waitMs });
  copy.cancel();
  // A copy that was cancelled looks as if it had ended.
  return signal?.aborted ? undefined : text;
}

/** A stream or a long reply states its cost past the `text` that `peek` gave. For such a success, this gives a reader. */
export function lateCostReader(response: Response, text: string | undefined, units: Units): CostReader | undefined {
  const type = response.headers.get('content-type') ?? '';
  const isWhole = text !== undefined && !STREAM_TYPE.test(type);
  return response.ok && !isWhole && isUnread(response) ? costReader(units, type) : undefined;
}

/** Reads a copy of the body until it ends, breaks or is aborted, and gives the costs that it has stated by then. */
export async function readToEnd(response: Response, costs: CostReader, signal: AbortSignal): Promise<Cost | undefined> {
  const copy = copyOf(response);
  signal.addEventListener('abort', () => copy.cancel());
  const next = () => copy.read().catch(() => undefined);
  for (let chunk = await next(); chunk; chunk = await next()) await costs.write(chunk);
  return costs.end();
}

/** Frees the connection of a reply that nobody will read. */
export function discard({ body }: Response): void {
  if (body?.locked === false) body.cancel().catch(() => {});
}

export interface JudgedResponse extends Verdict {
  /** The status and the API's words. They may quote a credential, so `feedback`, which is stored, lacks them. */
  words: string;
  body: unknown;
}

export function judgeResponse(response: Response, text: string | undefined, rules: ReplyRule[]): JudgedResponse {
  const head = headOf(response);
  const json = parseBody(text ?? '', head.headers.get('content-type'));
  const { name, feedback, warning } = judgeWithRules({ ...head, text, json }, rules);
  const words = warning ? `HTTP ${head.status}: ${warning}` : (feedback.reason ?? '');
  return { name, feedback: storable(feedback, head.status), words, body: json };
}
