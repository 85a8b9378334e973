import type { SchemaRule } from '../../src/plugin/action';
import { invalidValue, show, type Problem } from '../../src/plugin/errors';
import { booleanKind, cleaningText, selectKind, type InputDefinition, type InputKind } from '../../src/plugin/inputs';
import { referencesIn } from '../../src/plugin/references';
import { isRecord, toText, type Values } from '../../src/plugin/values';
import { allowedHostsKind } from './allowed-hosts';
import { BATCH_INPUTS, BATCH_RULES, having, type BatchInputs } from './batch-inputs';
import { isEndpointTemplate } from './endpoint';
import { stepReplyRulesKind, type ReplyRule } from '../../src/http/replies/reply-rules';
import type { StepVerdict } from '../../src/http/replies/table';
import { isSafeMethod } from '../../src/http/replies/verdict';
import { POLL_INPUTS, type PollInputs } from './poll';
import { oauthKind, type OAuth } from './oauth-input';
import { readJsonText } from './json-text';

export interface Pair<Value = string> {
  name: string;
  value: Value;
}

export type HttpInputs = PollInputs &
  BatchInputs & {
    method: 'GET' | 'POST' | 'PATCH' | 'PUT' | 'DELETE';
    endpoint: string;
    query_params?: Pair[];
    headers?: Pair[];
    oauth?: OAuth;
    body?: Pair<unknown>[];
    body_json?: Values | unknown[];
    body_format?: 'json' | 'form' | 'form_nested';
    omit_empty?: boolean;
    timeout?: string;
    safe_to_repeat?: boolean;
    reply_rules?: ReplyRule<StepVerdict>[];
    pick_outputs?: Pair[];
    allowed_hosts?: string[];
  };

const DEFAULT_TIMEOUT_SECONDS = '30';

export const timeoutMsOf = ({ timeout = DEFAULT_TIMEOUT_SECONDS }: HttpInputs) => Number(timeout) * 1000;

export const isSafeToRepeat = ({ method, safe_to_repeat }: Pick<HttpInputs, 'method' | 'safe_to_repeat'>) =>
  safe_to_repeat ?? isSafeMethod(method);

const MAX_PAIRS = 1000;
const ENDPOINT_RULE = 'an http:// or https:// URL, which may hold references';
const HEADER_NAME = {
  pattern: "^[A-Za-z0-9!#$%&'*+.^_`|~-]+$",
  description: 'letters, digits and hyphens with no space or colon, such as X-Api-Key',
};

function pairsKind(type: 'pairs' | 'json_pairs', name: Values, value: Values): InputKind {
  const cleanPair = (pair: unknown) => {
    if (!isRecord(pair)) return pair;
    const isScalar = typeof pair.value === 'number' || typeof pair.value === 'boolean';
    return {
      ...pair,
      ...(typeof pair.name === 'string' && { name: pair.name.trim() }),
      ...(type === 'pairs' && isScalar && { value: toText(pair.value) }),
    };
  };
  return {
    type,
    rule: `a list of at most ${MAX_PAIRS} {name, value}`,
    schema: {
      type: 'array',
      maxItems: MAX_PAIRS,
      items: {
        type: 'object',
        required: ['name', 'value'],
        additionalProperties: false,
        properties: { name: { type: 'string', minLength: 1, ...name }, value },
      },
    },
    clean: (pairs) => (Array.isArray(pairs) ? pairs.map(cleanPair) : pairs),
    references: (pairs) => referencesIn((pairs as Pair<unknown>[]).map((pair) => pair.value)),
  };
}

const picksKind: InputKind = {
  ...pairsKind('pairs', {}, { type: 'string', minLength: 1 }),
  type: 'picks',
  references: undefined,
  check(field, value) {
    const picks = value as Pair[];
    const repeated = picks.find(({ name }, index) => picks.findIndex((pick) => pick.name === name) < index);
    const notPath = picks.find((pick) => /\{\{|\[\d+\]/.test(pick.value));
    if (notPath) return [invalidValue(field, 'a list of plain paths such as choices.0.message.content', notPath.value)];
    return repeated ? [invalidValue(field, 'a list in which no name repeats', repeated.name)] : [];
  },
};

export const INPUTS: Record<string, InputDefinition> = {
  method: {
    ...selectKind({ GET: 'GET', POST: 'POST', PATCH: 'PATCH', PUT: 'PUT', DELETE: 'DELETE' }),
    label: 'Method',
    description: 'The HTTP method.',
    required: true,
  },
  endpoint: {
    type: 'string',
    rule: ENDPOINT_RULE,
    schema: { type: 'string', minLength: 1, maxLength: 8192 },
    check: (field, value) => (isEndpointTemplate(value as string) ? [] : [invalidValue(field, ENDPOINT_RULE, value)]),
    references: referencesIn,
    label: 'Endpoint',
    description: 'The URL to call. Row text in its path or query is percent-encoded.',
    required: true,
    example: 'https://api.example.com/contacts/{{input.id}}',
  },
  query_params: {
    ...pairsKind('pairs', {}, { type: 'string' }),
    label: 'Query parameters',
    description: 'Added to the query of the URL.',
  },
  headers: {
    ...pairsKind('pairs', HEADER_NAME, { type: 'string' }),
    label: 'Headers',
    description:
      'Write {{secret.NAME}} for a token: it is read from the secrets folder or ROWGATE_SECRET_NAME, and never stored.',
  },
  oauth: {
    ...oauthKind(pairsKind('pairs', {}, { type: 'string' })),
    label: 'OAuth',
    description:
      'For an API whose tokens run out. rowgate gets a token, sends it with each call, and renews it in time.',
  },
  body: {
    ...pairsKind('json_pairs', {}, {}),
    label: 'Body',
    description: 'The keys of the body. A value may be any JSON, with references in its strings.',
  },
  body_json: {
    type: 'json',
    rule: 'a JSON object or list',
    schema: { anyOf: [{ type: 'object' }, { type: 'array' }] },
    clean: cleaningText(readJsonText),
    references: referencesIn,
    label: 'Whole body as JSON',
    description: 'In place of Body: any JSON object or list, with references in its strings.',
  },
  body_format: {
    ...selectKind({ json: 'JSON', form: 'Form', form_nested: 'Form with nested keys' }),
    label: 'Body format',
    description: 'How the body is sent: as JSON, as a URL-encoded form, or as a form with keys such as a[b][0].',
    default: 'json',
  },
  omit_empty: {
    ...booleanKind,
    label: 'Omit empty values',
    description: 'Leaves out the keys of the body whose values come out empty.',
  },
  timeout: {
    type: 'number',
    rule: 'a quoted whole number of seconds from "1" to "900"',
    schema: { type: 'string', pattern: '^([1-9][0-9]?|[1-8][0-9]{2}|900)$' },
    label: 'Time-out in seconds',
    description: 'How long the whole reply may take, from 1 to 900.',
    default: DEFAULT_TIMEOUT_SECONDS,
  },
  safe_to_repeat: {
    ...booleanKind,
    label: 'Safe to repeat',
    description:
      'Whether a call that may have taken effect is sent again. Unless set, yes for GET, PUT and DELETE, and no for POST and PATCH.',
  },
  reply_rules: {
    ...stepReplyRulesKind,
    label: 'Reply rules',
    description: 'For replies that mean something else at this API. The first rule that matches decides.',
  },
  ...POLL_INPUTS,
  pick_outputs: {
    ...picksKind,
    label: 'Outputs to keep',
    description: 'A name for each, and its path in the reply. With none, the whole reply is kept.',
  },
  allowed_hosts: {
    ...allowedHostsKind,
    label: 'Allowed hosts',
    description: "The hosts that may be sent this step's secrets, where a row or a reply names the host. * allows any.",
    example: '*.example.com',
  },
  ...BATCH_INPUTS,
};

export const RULES: SchemaRule[] = [
  ...BATCH_RULES,
  {
    schema: { not: having({ body: { type: 'array', minItems: 1 }, body_json: {} }) },
    problem: () => ({
      field: 'body_json',
      code: 'invalid_value',
      message: 'body_json is the whole body, so it cannot be set together with body. Clear one of them.',
    }),
  },
  {
    schema: { not: having({ body_json: { type: 'array' }, body_format: { enum: ['form', 'form_nested'] } }) },
    problem: ({ body_json }) => invalidValue('body_json', 'an object, if it is sent as a form', body_json),
  },
];

const repeatedIn = (names: string[]) => [...new Set(names.filter((name, index) => names.indexOf(name) < index))];

/** A form and a query may repeat a name. A JSON object cannot, so one of the values would be lost. */
export function repeatedKeys({ body = [], body_format = 'json' }: Partial<HttpInputs>): Problem[] {
  return repeatedIn(body_format === 'json' ? body.map(({ name }) => name) : []).map((name) => ({
    field: 'body',
    code: 'invalid_value',
    message: `body has ${show(name)} more than once, but a JSON object has room for one. Rename or remove the other.`,
  }));
}

export function repeatedHeaders({ headers = [] }: Partial<HttpInputs>): Problem[] {
  return repeatedIn(headers.map(({ name }) => name.toLowerCase())).map((name) => ({
    field: 'headers',
    code: 'repeated_name',
    message: `headers has ${show(name)} more than once, and only the last is sent.`,
  }));
}
