/** The shapes of reply that rowgate knows. The first line that fits a reply gives its verdict. */

/** The verdicts that a reply rule can give. */
export const VERDICTS = ['complete', 'fail', 'retry', 'slow_down', 'pause'] as const;
export type VerdictName = (typeof VERDICTS)[number];
/** Only a step can put a row aside and ask again later, so only its rules can say `not_ready`. */
export const STEP_VERDICTS = [...VERDICTS, 'not_ready'] as const;
export type StepVerdict = (typeof STEP_VERDICTS)[number];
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
  /** The body's error has one of these codes, in any letter case and with any punctuation. A pattern sees neither. */
  codes?: (string | RegExp)[];
  /** It has this code as well. */
  beside?: string;
  /** The body's error says this. Patterns are tied to the start where they can be, since an error may quote the row. */
  message?: RegExp;
  /** The body's error does not say this. */
  unless?: RegExp;
  /** The body's error gives the size of the request and the limit, and the request is the larger. */
  isAboveWholeLimit?: true;
  /** The status is a 2xx, and the body reports a failure: see failure.ts. */
  reportsFailure?: true;
  /** Other rows are likely to fail in the same way, so it counts towards a pause. */
  isNotRowsFault?: true;
  /** The wait that the source prescribes, if the reply states none. */
  holdMs?: number;
  /** It fits only the reply to a request that is not safe to repeat. */
  isOnlyIfUnsafe?: true;
}

const SHOULD_RETRY = /^(x|stripe)-should-retry$/;
const RETRY_AFTER = /^(x-ms-)?retry-after(-ms)?$/;
/** Jira sends `Retry-After: 0` with every reply. */
const NOT_ZERO = /[^0.]/;
/** A 2xx counts only if it reports a failure and carries no data: see failure.ts. */
const IN_BODY: Shape['statuses'] = ['2xx', 400, 403, 429, 503];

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

const NEVER_FITS: Shape[] = [
  { source: 'OpenAI', statuses: [429], message: /^request too large/i },
  { source: 'Groq, OpenAI', statuses: [429], isAboveWholeLimit: true },
];

/** A plan also has limits that waiting does cure, and their refusals often advertise a larger plan. */
const SHORT_PERIOD =
  /(\b(per|an?|each|every|this)[ -]|\/ ?)(\d+ ?)?(s|sec|second|min|minute|hour|day)s?\b|hourly|daily|concurren/i;

// prettier-ignore
const PLAN_USED_UP: Shape[] = [
  { source: 'Resend', statuses: [429], codes: [/^(monthly[a-z]{0,8}|plan)(quota|limit|usage|cap)[a-z]{0,13}$/] },
  { source: 'RapidAPI, X', statuses: [429], message: /\b(monthly|month's) ([\w-]+ ){0,2}(quota|limit|cap|allowance|budget|credits)\b/i, unless: SHORT_PERIOD },
  { source: 'Cohere', statuses: [429], message: /\b(quota|limit|limited|allowance|credits|used)\b[^.]{0,60}(\b(per|a|this|the|current) |\/ ?)(month|billing (period|cycle))\b/i, unless: SHORT_PERIOD },
  { source: 'Tavily', statuses: [429], message: /\bplan('s)? (set )?(usage )?(quota|limit|allowance|credits)\b|\b(quota|allowance|credits|usage limit) (of|for|on|in) your (\w+ )?plan\b|\bplan (is|has been) (used up|exhausted)|\b(used up|exhausted) your (\w+ )?plan\b/i, unless: new RegExp(`${SHORT_PERIOD.source}|rate.limit`, 'i') },
  { source: 'SerpApi', statuses: [429], message: /\b(run|ran|are|is) out of (credits|searches)\b/i, unless: SHORT_PERIOD },
];

// prettier-ignore
const SLOW_DOWN: Shape[] = [
  { source: 'GitHub', statuses: ['2xx', 403, 429], message: /^[\w ]{0,30}\bsecondary rate limit/i, holdMs: 60_000 },
  { source: 'Airtable', statuses: [429], codes: ['RATE_LIMIT_REACHED'], message: /^rate limit exceeded\. please try again later/i, holdMs: 30_000 },
  { source: 'RFC 6585', statuses: [429] },
  { source: 'Anthropic', statuses: [529] },
  { source: 'RFC 9110, GitHub, Azure', statuses: [403, 503], header: [RETRY_AFTER, NOT_ZERO] },
  { source: 'GitHub', statuses: [403], header: [/^(x-)?rate-?limit-remaining$/, /^0$/] },
  { source: 'Anthropic, in a stream', statuses: ['2xx'], codes: ['overloaded_error', 'rate_limit_error'] },
  { source: 'Shopify', statuses: IN_BODY, codes: ['THROTTLED'] },
  { source: 'GitHub, Linear, Slack, MediaWiki', statuses: IN_BODY, codes: ['RATE_LIMITED', 'RATE_LIMIT'] },
  { source: 'Google', statuses: IN_BODY, codes: ['rateLimitExceeded', 'userRateLimitExceeded', 'dailyLimitExceeded'] },
  { source: 'Google', statuses: [403], codes: ['quotaExceeded', 'RESOURCE_EXHAUSTED'] },
  { source: 'Google Maps', statuses: IN_BODY, codes: ['OVER_QUERY_LIMIT'] },
  { source: 'Salesforce', statuses: IN_BODY, codes: ['REQUEST_LIMIT_EXCEEDED'] },
  { source: 'AWS', statuses: IN_BODY, codes: ['Throttling', 'ThrottlingException', 'ThrottledException', 'RequestThrottled', 'SlowDown', 'TooManyRequestsException', 'ProvisionedThroughputExceededException'] },
  { source: 'Meta', statuses: IN_BODY, codes: ['4', '17', '32', '613', /^800\d\d$/, '130429'], beside: 'OAuthException' },
  { source: 'monday.com', statuses: IN_BODY, codes: ['COMPLEXITY_BUDGET_EXHAUSTED', 'ComplexityException', 'IP_RATE_LIMIT_EXCEEDED', 'maxConcurrencyExceeded'] },
  { source: 'Marketo', statuses: [200], message: /^max rate limit '\d+' exceeded|^concurrent access limit/i },
  { source: 'the reason phrase of a 429', statuses: IN_BODY, codes: ['TOO_MANY_REQUESTS'] },
  { source: 'the reason phrase of a 429', statuses: IN_BODY, message: /^(you have made )?too many requests/i },
  { source: 'GitHub, Linear', statuses: IN_BODY, message: /^(API |user )?rate[ -]limit (already )?(exceeded|reached)/i },
];

// prettier-ignore
const FAILURES: Shape[] = [
  { source: 'Stripe', statuses: [402], codes: ['card_error', /declined/] },
  { source: 'payment APIs', statuses: [402], message: /\bdeclined\b/i },
  { source: 'RFC 9110', statuses: [401, 402, 403, 407], isNotRowsFault: true },
  { source: 'Slack, GraphQL, JSON-RPC', statuses: ['2xx'], reportsFailure: true, isNotRowsFault: true },
];

const lines = (verdict: TableVerdict, shapes: Shape[]) => shapes.map((shape) => ({ ...shape, verdict }));

/** A reply that fits no line fails. */
export const TABLE = [
  ...lines('pause', NO_CREDIT),
  ...lines('fail', NEVER_FITS),
  ...lines('pause', PLAN_USED_UP),
  ...lines('slow_down', SLOW_DOWN),
  ...lines('retry', [{ source: 'OpenAI, Stripe', statuses: ['4xx', '5xx'], header: [SHOULD_RETRY, /^true$/i] }]),
  ...lines('fail', FAILURES),
  ...lines('fail', [
    { source: 'OpenAI, Stripe', statuses: ['5xx'], header: [SHOULD_RETRY, /^false$/i], isNotRowsFault: true },
    { source: 'OpenAI, Stripe', statuses: ['4xx'], header: [SHOULD_RETRY, /^false$/i] },
  ]),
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
