/** The wait that a refusal states in so many words, in a header or in its body. */
import { isRecord, type Values } from '../../plugin/values';
import { plainName, type Complaint } from './complaint';
import { DURATION, readWait } from './times';

/** Best first. */
const HEADERS = ['retry-after-ms', 'x-ms-retry-after-ms', 'retry-after', 'x-retry-after', 'x-ratelimit-retry-after'];
/** `retry_after` (Telegram, Discord), `retryDelay` (Google), `retry_in_seconds` (monday.com), `reset_in` (Product Hunt). */
const KEYS = /^(retry(after|in|delay)|resetin)(ms|millis|seconds|secs?)?$/;
/** "Please try again in 1.5s" (OpenAI), "retry after 6 seconds" (Azure), "available in 30 seconds" (Django REST). */
const SENTENCE = new RegExp(`\\b(?:try again|retry|available|resets?) (?:in|after) (${DURATION})`, 'i');

/** A moment with no zone is left out: read in the wrong one, it would hold a lane for hours. */
const MOMENTS = [
  String.raw`\d{4}-\d\d-\d\d(?:T| | at )\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)? ?(?:Z|(?:UTC|GMT)?[+-]\d\d:?\d\d|UTC|GMT)`,
  String.raw`\w{3}, \d\d? \w{3} \d{4} \d\d:\d\d:\d\d (?:GMT|UTC|[+-]\d{4})`,
  String.raw`\d{10}(?:\d{3})?`,
];
/** "Retry after 2030-01-07T09:15:00.000Z" (Gmail), "It will reset at 2030-01-07 17:00:00 +0800". */
const MOMENT = new RegExp(
  String.raw`\b(?:(?:again|retry|available|resets?|access) (?:at|after|on)|until):? (${MOMENTS.join('|')})(?![\w+-])`,
  'i',
);

/** Shopify states what the query costs, what is left, and how much comes back each second. */
function refillSeconds({ cost }: Values): number {
  if (!isRecord(cost) || !isRecord(cost.throttleStatus)) return NaN;
  const { currentlyAvailable, restoreRate } = cost.throttleStatus;
  return (Number(cost.requestedQueryCost) - Number(currentlyAvailable)) / Number(restoreRate);
}

export function statedWaitMs(headers: Map<string, string>, { parts, messages }: Complaint, nowMs: number) {
  const stated: [name: string, value: unknown][] = [
    ...HEADERS.map((name): [string, unknown] => [name, headers.get(name)]),
    ...parts.flatMap((part) => Object.entries(part).filter(([key]) => KEYS.test(plainName(key)))),
    ...parts.map((part): [string, unknown] => ['', refillSeconds(part)]),
    ...messages.map((message): [string, unknown] => ['', (SENTENCE.exec(message) ?? MOMENT.exec(message))?.[1]]),
  ];
  for (const [name, value] of stated) {
    const isScalar = typeof value === 'string' || typeof value === 'number';
    const wait = isScalar && readWait(name, String(value).trim(), nowMs);
    if (wait) return wait.forMs;
  }
  return undefined;
}
