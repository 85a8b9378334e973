/** Judges a `Response` that the user's own function has resolved with, and leaves its body for the user to read. */
import { bodyOfStream, holdBack, storable } from '../gate/callers/reply';
import { parseBody } from '../http/replies/parsed-body';
import type { ReplyRule } from '../http/replies/reply-rules';
import { judgeWithRules, needsBodyUnder } from '../http/replies/shared-rules';
import { headerMap, type Verdict } from '../http/replies/verdict';

/** The `Response` of a package such as undici is no instance of the global class. */
export const isResponse = (value: unknown): value is Response =>
  Object.prototype.toString.call(value) === '[object Response]';

/** A `Response` does not tell its request's method, so the least safe one is assumed. */
const headOf = ({ status, headers }: Response) => ({ method: 'POST', status, headers: headerMap(headers) });

/** Whether it is a success that its body may yet turn into a failure. */
export const mayHideFailure = (response: Response, rules: ReplyRule[]) =>
  response.ok && needsBodyUnder(rules, headOf(response));

/** As much of the body as a verdict needs. It gives nothing of one that has been read, is too long, or is too slow. */
export async function peek(response: Response, waitMs?: number, signal?: AbortSignal): Promise<string | undefined> {
  if (response.body === null) return '';
  if (response.bodyUsed || response.body.locked !== false) return undefined;
  const copy = bodyOfStream((response.clone().body as ReadableStream<Uint8Array>).getReader());
  signal?.addEventListener('abort', () => copy.cancel());
  const { text } = await holdBack(copy, { headers: headOf(response).headers, waitMs });
  copy.cancel();
  return text;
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
