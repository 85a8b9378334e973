/** The shapes of reply that rowgate knows. The first line that fits a reply gives its verdict. */

/** The verdicts that a reply rule can give. */
export const VERDICTS = ['complete', 'fail', 'retry', 'slow_down', 'pause'] as const;
export type VerdictName = (typeof VERDICTS)[number];
/** `outcome_unknown`: the request may have taken effect, and it is not safe to repeat. */
export type TableVerdict = VerdictName | 'outcome_unknown';

/** What each verdict tells the limiter. */
export const FEEDBACK = {
  complete: 'ok',
  fail: 'rejected',
  retry: 'down',
  slow_down: 'refused',
  pause: 'pause',
  outcome_unknown: 'unknown',
} as const;

/** A reply fits a shape if it meets all that the shape states. */
export interface Shape {
  /** Whose API or standard answers this way. */
  source: string;
  statuses: (number | `${number}xx`)[];
  methods?: string[];
  /** Patterns for a header's name and its value. */
  header?: [RegExp, RegExp];
  /** The body's error has one of these codes, in any letter case and with any punctuation. */
  codes?: string[];
  /** It has this code as well. */
  beside?: string;
  /** The body's error says this. Patterns are tied to the start where they can be, since an error may quote the row. */
  message?: RegExp;
  /** The wait that the source prescribes, if the reply states none. */
  holdMs?: number;
  /** It fits only the reply to a request that is not safe to repeat. */
  isOnlyIfUnsafe?: true;
}

const SHOULD_RETRY = /^(x|stripe)-should-retry$/;
const RETRY_AFTER = /^(x-ms-)?retry-after(-ms)?$/;
/** A 200 counts only if it carries no data: see complaint.ts. */
const IN_BODY = [200, 400, 403, 429];

// prettier-ignore
const NO_CREDIT: Shape[] = [
  { source: 'OpenAI', statuses: IN_BODY, codes: ['insufficient_quota', 'credit_balance_exhausted', 'billing_hard_limit_reached', 'billing_not_active'] },
  { source: 'OpenAI', statuses: IN_BODY, codes: ['organization_spend_limit_exceeded', 'project_spend_limit_exceeded', 'organization_usage_limit_exceeded'] },
  { source: 'Anthropic', statuses: ['4xx'], codes: ['billing_error', 'enforced_spend_limit_reached'] },
  { source: 'Anthropic', statuses: ['4xx'], message: /^your credit balance is too low/i },
  { source: 'Anthropic', statuses: ['4xx'], message: /^you have reached your (specified )?(workspace )?API usage limits/i },
  { source: 'Anthropic', statuses: [429], message: /^this request would exceed your \S+ monthly spend limit/i },
  { source: 'Gemini', statuses: [429], message: /^your [\w ]+ has exceeded its (monthly )?spending cap|^your prepayment credits are depleted/i },
  { source: 'OpenRouter, DeepSeek', statuses: [402], message: /^insufficient (credits?|balance)|^this request requires more credits/i },
  { source: 'Airtable', statuses: [429], codes: ['PUBLIC_API_BILLING_LIMIT_EXCEEDED'] },
  { source: 'SendGrid', statuses: [401, 403], message: /^maximum credits exceeded/i },
];

const NEVER_FITS: Shape[] = [{ source: 'OpenAI', statuses: [429], message: /^request too large/i }];

// prettier-ignore
const SLOW_DOWN: Shape[] = [
  { source: 'GitHub', statuses: [200, 403, 429], message: /^[\w ]{0,30}\bsecondary rate limit/i, holdMs: 60_000 },
  { source: 'Airtable', statuses: [429], codes: ['RATE_LIMIT_REACHED'], message: /^rate limit exceeded\. please try again later/i, holdMs: 30_000 },
  { source: 'RFC 6585', statuses: [429] },
  { source: 'Anthropic', statuses: [529] },
  { source: 'RFC 9110, GitHub, Azure', statuses: [403, 503], header: [RETRY_AFTER, /^/] },
  { source: 'GitHub', statuses: [403], header: [/^(x-)?rate-?limit-remaining$/, /^0$/] },
  { source: 'Shopify', statuses: IN_BODY, codes: ['THROTTLED'] },
  { source: 'GitHub, Linear, Slack, MediaWiki', statuses: IN_BODY, codes: ['RATE_LIMITED', 'RATE_LIMIT'] },
  { source: 'Google', statuses: IN_BODY, codes: ['rateLimitExceeded', 'userRateLimitExceeded', 'dailyLimitExceeded'] },
  { source: 'Google', statuses: [403], codes: ['quotaExceeded', 'RESOURCE_EXHAUSTED'] },
  { source: 'Google Maps', statuses: IN_BODY, codes: ['OVER_QUERY_LIMIT'] },
  { source: 'Salesforce', statuses: IN_BODY, codes: ['REQUEST_LIMIT_EXCEEDED'] },
  { source: 'AWS', statuses: IN_BODY, codes: ['Throttling', 'ThrottlingException', 'ThrottledException', 'RequestThrottled', 'TooManyRequestsException', 'ProvisionedThroughputExceededException'] },
  { source: 'Meta', statuses: IN_BODY, codes: ['4', '17', '32', '613', '80001', '80002', '80004', '80007', '130429'], beside: 'OAuthException' },
  { source: 'monday.com', statuses: IN_BODY, codes: ['COMPLEXITY_BUDGET_EXHAUSTED', 'ComplexityException', 'IP_RATE_LIMIT_EXCEEDED', 'maxConcurrencyExceeded'] },
  { source: 'Marketo', statuses: [200], message: /^max rate limit '\d+' exceeded|^concurrent access limit/i },
  { source: 'the reason phrase of a 429', statuses: IN_BODY, codes: ['TOO_MANY_REQUESTS'] },
  { source: 'the reason phrase of a 429', statuses: IN_BODY, message: /^(you have made )?too many requests/i },
  { source: 'GitHub, Linear', statuses: IN_BODY, message: /^(API |user )?rate[ -]limit (already )?(exceeded|reached)/i },
];

const lines = (verdict: TableVerdict, shapes: Shape[]) => shapes.map((shape) => ({ ...shape, verdict }));

/** A reply that fits no line fails. */
export const TABLE = [
  ...lines('pause', NO_CREDIT),
  ...lines('fail', NEVER_FITS),
  ...lines('slow_down', SLOW_DOWN),
  ...lines('fail', [{ source: 'OpenAI, Stripe', statuses: ['4xx', '5xx'], header: [SHOULD_RETRY, /^false$/i] }]),
  ...lines('retry', [{ source: 'OpenAI, Stripe', statuses: ['4xx', '5xx'], header: [SHOULD_RETRY, /^true$/i] }]),
  ...lines('outcome_unknown', [
    { source: 'RFC 9110, Cloudflare', statuses: [500, 502, 504, 520, 521, 522, 523, 524], isOnlyIfUnsafe: true },
    { source: 'Apps Script, which redirects once the work is done', statuses: [302], isOnlyIfUnsafe: true },
  ]),
  ...lines('retry', [{ source: 'RFC 9110, RFC 8470', statuses: ['5xx', 408, 425] }]),
  ...lines('complete', [
    { source: 'RFC 9110', statuses: ['2xx'] },
    { source: 'RFC 9110', statuses: [303], methods: ['POST'] },
  ]),
];
