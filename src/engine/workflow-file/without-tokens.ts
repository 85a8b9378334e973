/** Takes typed tokens out of a workflow's file. In a call, a reference to a secret takes the place of each. */
import type { InputDefinition } from '../../plugin/inputs';
import { RowgateError, type Problem } from '../../plugin/errors';
import { slug } from '../../plugin/slug';
import { isRecord, mapStrings, type Values } from '../../plugin/values';
import type { Chain } from '../chain';
import { stepPlace } from './format';
import {
  hasToken,
  inTypedParts,
  namesCredential,
  namesId,
  replaceCredential,
  replaceInText,
  replaceInUrl,
  type Replace,
} from './tokens';

/** A shorter token would be found by chance in ordinary text. */
const MIN_COPY_LENGTH = 8;
const MAX_TOKENS = 200;
const HIDDEN = '[secret]';
const SENT_TYPES: InputDefinition['type'][] = ['string', 'pairs', 'json_pairs', 'json', 'oauth'];

interface FileParts extends Values {
  inputs: { description?: string }[];
  steps: { inputs: Values; run_if?: unknown; note?: string }[];
  shared_limits?: Values;
}

/** The secrets that a file needs in place of its tokens. A token that is typed twice gets one. */
class NewSecrets {
  readonly byToken = new Map<string, string>();
  readonly warnings: Problem[] = [];
  private readonly taken: Set<string>;

  constructor(private readonly chain: Chain) {
    this.taken = new Set(chain.secretReferences().map(({ path }) => path.join('.')));
  }

  replacerFor(place: string, input: string): Replace {
    return (token, name) => {
      if (!this.byToken.has(token)) {
        if (this.byToken.size === MAX_TOKENS) {
          const cure = 'Put them in a secret or in the rows, and download it again.';
          throw new RowgateError('conflict', `${place}: over ${MAX_TOKENS} typed texts may be tokens. ${cure}`);
        }
        const secret = this.freeName(name);
        this.byToken.set(token, `{{secret.${secret}}}`);
        const message =
          `${place}: ${name === input ? input : `${name} in ${input}`} has typed text that may be a token, so the ` +
          `file has {{secret.${secret}}} in its place. Set ROWGATE_SECRET_${secret} to the text that it replaces.`;
        this.warnings.push({ field: 'steps', code: 'token_replaced', message });
      }
      return this.byToken.get(token)!;
    };
  }

  /** Replaces a token where its name and its look did not give it away. */
  replaceCopies(text: string, by?: string): string {
    let result = text;
    for (const [token, reference] of this.byToken) {
      if (token.length < MIN_COPY_LENGTH || !result.includes(token)) continue;
      result = inTypedParts(result, (typed) => typed.replaceAll(token, by ?? reference));
    }
    return result;
  }

  /** It starts with the workflow's name. A plain `API_KEY` might be set for another API, and would then go to this one. */
  private freeName(name: string): string {
    const ascii = (text: string) =>
      slug(
        text
          .normalize('NFD')
          .replace(/[^ -~]/g, '')
          .slice(0, 40),
      );
    const start = `${ascii(this.chain.workflow.name) || 'workflow'}_${ascii(name) || 'token'}`.toUpperCase();
    let free = start;
    for (let number = 2; this.taken.has(free); number++) free = `${start}_${number}`;
    this.taken.add(free);
    return free;
  }
}

/** `secretName` is set if the value, or an object that it lies in, has the name of a credential. */
function replaceInValue(
  value: unknown,
  name: string,
  isInBody: boolean,
  replace: Replace,
  secretName?: string,
): unknown {
  const credential = namesCredential(name, isInBody) ? name : secretName;
  const inner = (item: unknown, key: string) => replaceInValue(item, key, isInBody, replace, credential);
  if (Array.isArray(value)) return value.map((item) => inner(item, name));
  if (isRecord(value)) {
    const pairName = 'value' in value && typeof value.name === 'string' ? value.name : undefined;
    const entries = Object.entries(value).map(([key, item]) => {
      if (pairName !== undefined && key === 'name') return [key, item];
      return [key, inner(item, key === 'value' ? (pairName ?? key) : key)];
    });
    return Object.fromEntries(entries);
  }
  if (credential && (typeof value === 'number' || /^\{\{\d+ \| number\}\}$/.test(String(value)))) {
    return replace(String(value).replace(/[{}]| \| number/g, ''), name).replace('}}', ' | number}}');
  }
  if (typeof value !== 'string') return value;
  if (credential) return replaceCredential(value, name, replace);
  return namesId(name) ? value : replaceInText(value, name, replace);
}

function replaceInInput(value: unknown, field: string, { type }: InputDefinition, replace: Replace): unknown {
  if (type === 'string') return replaceInUrl(value as string, field, replace);
  if (type !== 'oauth') return replaceInValue(value, field, type !== 'pairs', replace);
  // Its secrets are references already, and the names of its own keys, such as `client_auth`, say nothing.
  const { token_url, params } = value as { token_url: string; params?: unknown };
  return {
    ...(value as Values),
    token_url: replaceInUrl(token_url, 'token_url', replace),
    params: replaceInValue(params, 'params', false, replace),
  };
}

/** The name of a header or a parameter takes no reference, so it stays. */
function replaceCopiesIn(value: unknown, secrets: NewSecrets): unknown {
  if (typeof value === 'string') return secrets.replaceCopies(value);
  if (Array.isArray(value)) return value.map((item) => replaceCopiesIn(item, secrets));
  if (!isRecord(value)) return value;
  const isName = (key: string) => key === 'name' && 'value' in value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, isName(key) ? item : replaceCopiesIn(item, secrets)]),
  );
}

export function withoutTokens(original: FileParts, chain: Chain): { file: Values; warnings: Problem[] } {
  const file = structuredClone(original);
  const secrets = new NewSecrets(chain);
  const steps = chain.steps.map((step, index) => {
    const { makesCall, inputs: definitions } = chain.action(step);
    const sent = Object.entries(definitions).filter(
      ([field, input]) => makesCall && 'references' in input && SENT_TYPES.includes(input.type) && field in step.inputs,
    );
    return { step: file.steps[index]!, place: stepPlace(index, step.actionId), sent };
  });

  for (const { step, place, sent } of steps) {
    for (const [field, input] of sent) {
      step.inputs[field] = replaceInInput(step.inputs[field], field, input, secrets.replacerFor(place, field));
    }
  }
  const { warnings } = secrets;
  const inProse = (text?: string) => text && replaceInText(secrets.replaceCopies(text, HIDDEN), '', () => HIDDEN);
  // Only a call can read a secret, and any other text in a condition or a key would change which rows are sent.
  const warnIfLeft = (field: string, place: string, value: unknown) => {
    let isFound = false;
    mapStrings(value, (text) => (isFound ||= hasToken(text) || secrets.replaceCopies(text) !== text));
    const message = `${place} has text that may be a token, where no secret can be read. Check it before you share the file.`;
    if (isFound) warnings.push({ field, code: 'token_left', message });
  };
  for (const { step, place, sent } of steps) {
    for (const [field, value] of Object.entries(step.inputs)) {
      if (sent.some(([name]) => name === field)) step.inputs[field] = replaceCopiesIn(value, secrets);
      else warnIfLeft('steps', `${place}: ${field}`, value);
    }
    warnIfLeft('steps', `${place}: run_if`, step.run_if);
    step.note = inProse(step.note);
  }
  for (const input of file.inputs) input.description = inProse(input.description);
  for (const [name, settings] of Object.entries(file.shared_limits ?? {})) {
    // As one text, because the keys of `max_by_key` are users' own too.
    warnIfLeft('shared_limits', `The shared limit ${name}`, JSON.stringify(settings));
  }
  return { file, warnings };
}
