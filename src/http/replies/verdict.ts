/** Gives a reply its verdict, by the table. It does no I/O, so a step, `fetch` and the proxy all judge alike. */
import { MAX_HOLD_MS, type Feedback } from '../../plugin/feedback';
import { toText } from '../../plugin/values';
import { resetsIn } from './allowances';
import { complaintIn, failureIn, isBareError, plainName, type Complaint } from './complaint';
import { statedWaitMs } from './stated-wait';
import { FEEDBACK, TABLE, type Shape, type TableVerdict, type VerdictName } from './table';
import { destinationNow } from './times';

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
  /** Of `complete`: the words in which the body reports a failure. */
  warning?: string;
}

export interface JudgeOptions {
  /** The verdict of a user's own rule, which stands in for the table's. */
  ruled?: VerdictName;
  /** Whether the request does no harm if it takes effect twice. By default its method decides. */
  isSafeToRepeat?: boolean;
  /** Takes secrets out of whatever is quoted. */
  mask?: (text: string) => string;
  nowMs?: number;
}

/** Refusals are short. A caller that passes replies on need not keep back more than this. */
export const MAX_JUDGED_BYTES = 64 * 1024;
const QUOTED_CHARACTERS = 300;
export const JSON_TYPE = /^[^;]*[/+-]json(-[\d.]+)?\s*(;|$)/i;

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

function fits(shape: Shape, { method }: ReplyHead, headers: Map<string, string>, said: Complaint): boolean {
  const { methods, header, codes, beside, message } = shape;
  const hasCode = (code: string) => said.codes.includes(plainName(code));
  return (
    (!methods || methods.includes(method.toUpperCase())) &&
    (!header || [...headers].some(([name, value]) => header[0].test(name) && header[1].test(value))) &&
    (!codes || (said.codes.length > 0 && codes.some(hasCode))) &&
    (!beside || hasCode(beside)) &&
    (!message || said.messages.some((text) => message.test(text)))
  );
}

/** Whether the body could change the verdict or the wait, and is JSON that is not declared to be too long to judge. */
export function needsBody(head: ReplyHead): boolean {
  const headers = headerMap(head.headers);
  if (!JSON_TYPE.test(headers.get('content-type') ?? '')) return false;
  if (Number(headers.get('content-length')) > MAX_JUDGED_BYTES) return false;
  const readsBody = (shape: Shape) => (shape.codes ?? shape.message) !== undefined;
  return (
    shapesFor(head.status).some(readsBody) ||
    judgeReply({ method: head.method, status: head.status, headers }).name === 'slow_down'
  );
}

function bodyOf({ json, text = '' }: Reply): unknown {
  try {
    return json ?? JSON.parse(text);
  } catch {
    return text;
  }
}

export function judgeReply(reply: Reply, options: JudgeOptions = {}): Verdict {
  const { ruled, mask = (text: string) => text, nowMs: localNowMs = Date.now() } = options;
  const { isSafeToRepeat = isSafeMethod(reply.method) } = options;
  const { status } = reply;
  const headers = headerMap(reply.headers);
  const body = bodyOf(reply);
  const isRecordOnly = isSuccess(status) && !isBareError(body);
  const complaint = complaintIn(isRecordOnly && ruled !== 'slow_down' ? undefined : body);
  const line = shapesFor(status).find(
    (shape) => !(shape.isOnlyIfUnsafe && isSafeToRepeat) && fits(shape, reply, headers, complaint),
  );
  const name = ruled ?? line?.verdict ?? 'fail';

  const nowMs = destinationNow(headers.get('date'), localNowMs);
  const { usedUp, unexplained } = resetsIn(headers, nowMs);
  const feedback: Feedback = { verdict: name === 'fail' && status >= 500 && !ruled ? 'down' : FEEDBACK[name] };
  if (name === 'slow_down') {
    const holdMs = statedWaitMs(headers, complaint, nowMs) ?? (usedUp ?? unexplained)?.forMs ?? line?.holdMs;
    if (holdMs) feedback.holdMs = Math.min(holdMs, MAX_HOLD_MS);
  } else if (usedUp) {
    feedback.usedUp = { ...usedUp, forMs: Math.min(usedUp.forMs, MAX_HOLD_MS) };
  }

  const whole = () => reply.text ?? toText(reply.json);
  if (name !== 'complete') {
    const start = startOf(mask(whole()).replace(/\s+/g, ' '));
    feedback.reason = `HTTP ${status}${start && `: ${start}`}`;
  }
  if (name === 'outcome_unknown') feedback.failure = `the destination answered HTTP ${status}.`;
  if (ruled) return { name, feedback };
  const failure = name === 'complete' ? failureIn(body) : undefined;
  const warning = failure === undefined ? undefined : startOf(mask(failure || whole()));
  return { name, feedback, warning };
}
