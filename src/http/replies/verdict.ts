/** Gives a reply its verdict, by the table. It does no I/O, so a step, `fetch` and the proxy all judge alike. */
import { MAX_HOLD_MS, type Feedback } from '../../plugin/feedback';
import { toText } from '../../plugin/values';
import { resetsIn } from './allowances';
import { complaintIn, plainName, type Complaint } from './complaint';
import { failureIn } from './failure';
import { JSON_TYPE, MAX_JUDGED_BYTES, parseBody, STREAM_TYPE, withErrorHeader, XML_TYPE } from './parsed-body';
import { statedWaitMs } from './stated-wait';
import { FEEDBACK, TABLE, type Shape, type TableVerdict, type VerdictName } from './table';
import { destinationNow } from './times';
import { isAboveWholeLimit } from './whole-limit';

export interface ReplyHead {
  method: string;
  status: number;
  /** The `Headers` of `fetch`, or an object such as node:http gives. */
  headers: Iterable<[string, string]> | Record<string, string | string[] | undefined>;
}

/** With neither `text` nor `json`, a reply is judged by its head alone. */
export interface Reply extends ReplyHead {
  text?: string;
  /** The parsed body, if the caller has it already. */
  json?: unknown;
}

export interface Verdict {
  name: TableVerdict;
  /** For the limiter. A `retry` or `slow_down` has no `failure`: only the caller knows whether the row may go again. */
  feedback: Feedback;
  /** The words in which the body of a 2xx reports a failure. */
  warning?: string;
}

export interface JudgeOptions {
  /** The verdict of a user's own rule, which stands in for the table's. */
  ruled?: VerdictName;
  /** Whether the request does no harm if it takes effect twice. By default its method decides. */
  isSafeToRepeat?: boolean;
  /** Takes secrets out of whatever is quoted. */
  mask?: (text: string) => string;
  /** It is one row's result in the reply to a batch. */
  isOfRow?: boolean;
  nowMs?: number;
}

const QUOTED_CHARACTERS = 300;

export const isSafeMethod = (method: string) => /^(GET|HEAD|PUT|DELETE)$/i.test(method);

export const isSuccess = (status: number) => status >= 200 && status < 300;

/** The start of a text, as an error or a reason quotes it. */
export const startOf = (text: string) => text.trim().slice(0, QUOTED_CHARACTERS).toWellFormed();

/** By lower-case name. */
export function headerMap(headers: ReplyHead['headers']): Map<string, string> {
  const entries = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  const joined = (value: string | string[]) => (Array.isArray(value) ? value.join(', ') : String(value));
  return new Map(entries.map(([name, value = '']) => [name.toLowerCase(), joined(value).trim()]));
}

const shapesByStatus = new Map<number, (typeof TABLE)[number][]>();

/** The lines of the table that a reply with this status can fit, in order. */
function shapesFor(status: number) {
  let shapes = shapesByStatus.get(status);
  shapes ??= TABLE.filter(
    ({ statuses }) => statuses.includes(status) || statuses.includes(`${Math.floor(status / 100)}xx`),
  );
  shapesByStatus.set(status, shapes);
  return shapes;
}

/** What the table is asked about a reply, beside its status. */
interface Facts {
  method: string;
  headers: Map<string, string>;
  said: Complaint;
  reportsFailure: boolean;
  isSafeToRepeat: boolean;
}

function fits(shape: Shape, { method, headers, said, reportsFailure, isSafeToRepeat }: Facts): boolean {
  const { methods, header, codes, beside, message, unless } = shape;
  const hasCode = (code: string | RegExp) =>
    typeof code === 'string' ? said.codes.includes(plainName(code)) : said.codes.some((found) => code.test(found));
  const says = (words: RegExp) => said.messages.some((text) => words.test(text));
  return (
    (!methods || methods.includes(method.toUpperCase())) &&
    (!shape.isOnlyIfUnsafe || !isSafeToRepeat) &&
    (!shape.reportsFailure || reportsFailure) &&
    (!header || [...headers].some(([name, value]) => header[0].test(name) && header[1].test(value))) &&
    (!codes || (said.codes.length > 0 && codes.some(hasCode))) &&
    (!beside || hasCode(beside)) &&
    (!message || says(message)) &&
    (!unless || !says(unless)) &&
    (!shape.isAboveWholeLimit || isAboveWholeLimit(said))
  );
}

/** Whether the body could change the verdict or the wait, is in a known format, and is not declared to be too long. */
export function needsBody(head: ReplyHead): boolean {
  const headers = headerMap(head.headers);
  const type = headers.get('content-type') ?? '';
  if (![JSON_TYPE, XML_TYPE, STREAM_TYPE].some((known) => known.test(type))) return false;
  if (Number(headers.get('content-length')) > MAX_JUDGED_BYTES) return false;
  const readsBody = (shape: Shape) => (shape.codes ?? shape.message) !== undefined;
  return (
    shapesFor(head.status).some(readsBody) ||
    judgeReply({ method: head.method, status: head.status, headers }).name === 'slow_down'
  );
}

export function judgeReply(reply: Reply, options: JudgeOptions = {}): Verdict {
  const { method, status } = reply;
  const { ruled, mask = (text: string) => text, isSafeToRepeat = isSafeMethod(method) } = options;
  const headers = headerMap(reply.headers);
  const body = withErrorHeader(reply.json ?? parseBody(reply.text ?? '', headers.get('content-type')), headers);
  const failure = isSuccess(status) ? failureIn(body, options.isOfRow) : undefined;
  const isError = !isSuccess(status) || failure?.hasData === false;
  const said = complaintIn(isError || ruled === 'slow_down' ? body : undefined);
  const facts = { method, headers, said, reportsFailure: failure !== undefined, isSafeToRepeat };
  const judgedStatus = failure?.status ?? status;
  const line = shapesFor(judgedStatus).find((shape) => fits(shape, facts));
  const name = ruled ?? line?.verdict ?? 'fail';

  const feedback: Feedback = { verdict: name === 'fail' && judgedStatus >= 500 && !ruled ? 'down' : FEEDBACK[name] };
  const nowMs = destinationNow(headers.get('date'), options.nowMs ?? Date.now());
  const { renewed, roomForOne, unexplained } = resetsIn(headers, nowMs);
  if (name === 'slow_down') {
    const holdMs = statedWaitMs(headers, said, nowMs) ?? (renewed ?? unexplained)?.forMs ?? line?.holdMs;
    if (holdMs) feedback.holdMs = Math.min(holdMs, MAX_HOLD_MS);
  } else if (roomForOne) {
    feedback.usedUp = { ...roomForOne, forMs: Math.min(roomForOne.forMs, MAX_HOLD_MS) };
  }

  const whole = () => reply.text ?? toText(reply.json);
  if (name !== 'complete') {
    const start = startOf(mask(whole()).replace(/\s+/g, ' '));
    feedback.reason = `HTTP ${status}${start && `: ${start}`}`;
  }
  if (name === 'outcome_unknown' || (name === 'fail' && line?.isNotRowsFault)) {
    feedback.failure = `the destination answered HTTP ${status}${failure ? ' and reported a failure' : ''}.`;
  }
  // A refusal has no warning, or a rule that completes rows with a warning would lose those that were only too early.
  if (!failure || (line && line.verdict !== 'fail')) return { name, feedback };
  const words = [...new Set(complaintIn(failure.error).messages)].join('; ');
  return { name, feedback, warning: startOf(mask(words || whole())) };
}

/** The wait that a reply states, whatever its verdict. When its allowance is renewed says nothing about that. */
export function waitStatedIn({ headers, json }: Reply): number | undefined {
  const byName = headerMap(headers);
  const waitMs = statedWaitMs(byName, complaintIn(json), destinationNow(byName.get('date'), Date.now()));
  return waitMs ? Math.min(waitMs, MAX_HOLD_MS) : undefined;
}
