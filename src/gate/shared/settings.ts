/** Cleans and checks the name and the settings of a shared limit. */
import type { ErrorObject } from 'ajv';
import schema from '../../../schemas/shared_limit.schema.json';
import { replyRulesKind, type ReplyRule } from '../../http/replies/reply-rules';
import { invalidValue, MAX_PROBLEMS, refusal, refuseIfAny, show, type Problem } from '../../plugin/errors';
import { booleanKind, cleaningText } from '../../plugin/inputs';
import { lengthMs, readLength } from '../../plugin/length';
import { describeSchemaError, placeOf, validatorOf } from '../../plugin/validate';
import { isNestedDeeperThan, isRecord, MAX_NESTING, own, type Values } from '../../plugin/values';
import { UNIT_MS } from '../calendar/pace';
import { cleanTimeZone, isTimeZone } from '../calendar/sending-period';
import { DAY_MS } from '../calendar/wall-clock';
import { checkReplyRules } from './check-reply-rules';

export interface Rule {
  max: number;
  per: string;
  of?: string;
  read_from?: string | string[];
  timezone?: string;
  per_key?: boolean;
  max_by_key?: Record<string, number>;
}

export interface SharedLimitSettings {
  rules: Rule[];
  per_key?: boolean;
  max_in_flight?: number;
  learn?: boolean;
  reply_rules?: ReplyRule[];
  upstream?: string;
}

/** `per_key` on the limit means on every rule. */
export const isForEachKey = (settings: Pick<SharedLimitSettings, 'per_key'>, rule: Pick<Rule, 'per_key'>): boolean =>
  settings.per_key === true || rule.per_key === true;

export const SETTINGS_SCHEMA: Values = schema;
export const MAX_RULES = schema.properties.rules.maxItems;
export const UNIT_SCHEMA = schema.properties.rules.items.properties.of;

export const NAME_RULE = 'a name of 1 to 100 letters, digits, "-", "_" or "."';
/** A URL cannot have "." or ".." as a part of its path, so no route could reach a limit of that name. */
export const NAME_SCHEMA = { type: 'string', pattern: '^(?!\\.\\.?$)[A-Za-z0-9_.-]{1,100}$' };

const SHORTEST_WINDOW_MS = 100;
const LONGEST_WINDOW_MS = 31 * DAY_MS;
export const MAX_CALLS_PER_SECOND = 2000;
/** No settings have nearly so many keys or rules, and each would cost an error. */
const MAX_ENTRIES = 100;
const { max_by_key: PLANS_SCHEMA, read_from: PATHS_SCHEMA } = schema.properties.rules.items.properties;

/** Each completes the sentence "<key> must be …". */
const MUST_BE = {
  settings: 'an object such as {"rules": [{"max": 100, "per": "10s"}]}',
  rules: `a list of 1 to ${MAX_RULES} rules`,
  rule: 'an object such as {"max": 100, "per": "10s"}',
  max: 'a whole number from 1, of at most 12 digits',
  per: 'second, minute, hour, day, or a length from 100ms to 31d such as 10s',
  of: 'a unit such as tokens, of at most 64 characters and without "=" or ","',
  read_from: `a path in the reply such as usage.total_tokens, or a list of 1 to ${PATHS_SCHEMA.anyOf[1]!.maxItems} different ones`,
  max_by_key: `an object such as {"acme": 15}, with at most ${PLANS_SCHEMA.maxProperties} keys of 1 to ${PLANS_SCHEMA.propertyNames.maxLength} whole characters`,
  timezone: 'an IANA time zone name such as Europe/London',
  per_key: 'true or false',
  max_in_flight: 'a whole number from 1 to 999999999',
  learn: 'true or false',
  upstream: 'an http or https URL with no query, fragment or password',
};

const cleanCount = cleaningText((text) => (/^\d{1,15}$/.test(text.trim()) ? Number(text) : undefined));
const cleanPath = cleaningText((path) => path.trim().replace(/^\.\s*/, ''));

const CLEANERS: Record<string, ((value: unknown) => unknown) | undefined> = {
  rules: (rules) => (Array.isArray(rules) && rules.length <= MAX_ENTRIES ? rules.map(cleanRule) : rules),
  max: cleanCount,
  max_by_key: (plans) =>
    isRecord(plans) ? Object.fromEntries(Object.entries(plans).map(([key, max]) => [key, cleanCount(max)])) : plans,
  per: cleaningText((text) => (own(UNIT_MS, text.toLowerCase()) ? text.toLowerCase() : readLength(text)?.clean)),
  read_from: (paths) => (Array.isArray(paths) ? paths.map(cleanPath) : cleanPath(paths)),
  timezone: cleaningText(cleanTimeZone),
  max_in_flight: cleanCount,
  per_key: (value) => booleanKind.clean?.(value),
  learn: (value) => booleanKind.clean?.(value),
  reply_rules: (rules) => replyRulesKind.clean?.(rules),
};

/** `null` and `""` leave a key unset, as they do an action's input. */
function cleanKeys(sent: Values): Values {
  return Object.fromEntries(
    Object.entries(sent).flatMap(([key, raw]) => {
      const value = typeof raw === 'string' ? raw.trim() : raw;
      return (value ?? '') === '' ? [] : [[key, own(CLEANERS, key)?.(value) ?? value]];
    }),
  );
}

function cleanRule(sent: unknown): unknown {
  if (!isRecord(sent)) return sent;
  const rule = cleanKeys(sent);
  // Taken as a unit, these would need a cost on every call.
  if (typeof rule.of === 'string' && /^(calls|requests)$/i.test(rule.of)) delete rule.of;
  return rule;
}

export function windowMsOf(per: string): number {
  return own(UNIT_MS, per) ?? lengthMs(per);
}

export function checkLimitName(name: unknown): Problem[] {
  return validatorOf(NAME_SCHEMA)(name) ? [] : [invalidValue('name', NAME_RULE, name)];
}

/** Gives the settings in their stored form, or throws with every problem at once. */
export function readSettings(sent: unknown): SharedLimitSettings {
  if (!isRecord(sent) || isNestedDeeperThan(sent, MAX_NESTING)) {
    throw refusal([invalidValue('settings', MUST_BE.settings, sent)]);
  }
  const settings = cleanKeys(sent);
  const rules: unknown[] = Array.isArray(settings.rules) ? settings.rules : [];
  if (rules.length > MAX_ENTRIES) throw refusal([invalidValue('rules', MUST_BE.rules, rules)]);
  if ([settings, ...rules].some((part) => isRecord(part) && Object.keys(part).length > MAX_ENTRIES)) {
    throw refusal([invalidValue('settings', MUST_BE.settings, sent)]);
  }

  const validate = validatorOf(schema);
  const errors = validate(settings) ? [] : (validate.errors ?? []);
  const isValid = (path: string) => !errors.some((error) => `${error.instancePath}/`.startsWith(`${path}/`));
  const validKeys = (rule: unknown, index: number): Partial<Rule> =>
    Object.fromEntries(Object.entries(isRecord(rule) ? rule : {}).filter(([key]) => isValid(`/rules/${index}/${key}`)));
  const problems = [
    // A value that has none of its allowed forms is told once, and not for each form.
    ...errors
      .filter(({ schemaPath }) => !schemaPath.includes('/anyOf/'))
      .slice(0, MAX_PROBLEMS)
      .map(describe),
    ...checkRules(rules.map(validKeys)),
    ...rules.flatMap((rule, index) => checkPlans(settings, rule, index)),
    ...checkPaces(settings, rules.map(validKeys)),
    ...checkReplyRules(settings.reply_rules),
    ...(isValid('/upstream') ? checkUpstream(settings.upstream as string | undefined) : []),
  ];
  refuseIfAny([...new Map(problems.map((problem) => [problem.message, problem])).values()]);
  return settings as unknown as SharedLimitSettings;
}

const invalidRule = (index: number, key: string, mustBe: string, value: unknown): Problem => ({
  ...invalidValue(`rules[${index}].${key}`, mustBe, value),
  field: 'rules',
});

const placeOfPlan = (key: string) => `max_by_key[${show(key)}]`;

function describe(error: ErrorObject): Problem {
  const { instancePath, schemaPath, params, data, parentSchema } = error;
  const { additionalProperty, missingProperty } = params as Record<string, string | undefined>;
  const path = [...instancePath.split('/').slice(1), ...(missingProperty ? [missingProperty] : [])];
  if (path[0] === 'reply_rules') {
    return describeSchemaError('reply_rules', placeOf(instancePath.split('/').slice(1)), error);
  }
  if (additionalProperty !== undefined) {
    const keys = Object.keys((parentSchema as { properties: Values }).properties).join(', ');
    const message = `${show(additionalProperty)} is not a key of ${placeOf(path) || 'the settings'}. Use ${keys}.`;
    return { field: path[0] ?? additionalProperty, code: 'unknown_field', message };
  }
  if (path[0] === 'upstream') return badUpstream();
  const [, index, key, inside] = path;
  if (key === 'max_by_key') {
    if (inside === undefined) return invalidRule(Number(index), key, MUST_BE.max_by_key, params.propertyName ?? data);
    // The path is a JSON pointer, which escapes these two characters.
    const name = inside.replaceAll('~1', '/').replaceAll('~0', '~');
    return invalidRule(Number(index), placeOfPlan(name), MUST_BE.max, data);
  }
  const mustBe = (() => {
    if (schemaPath.includes('/dependentSchemas/timezone/')) return '"day" in a rule that has a timezone';
    if (schemaPath.includes('/dependentSchemas/read_from/')) return 'set in a rule that has read_from';
    return own(MUST_BE, path.at(-1)!) ?? MUST_BE.rule;
  })();
  return { ...invalidValue(placeOf(path), mustBe, missingProperty ? undefined : data), field: path[0]! };
}

/** What a schema cannot say. Each rule comes with only those keys that the schema has accepted. */
function checkRules(rules: Partial<Rule>[]): Problem[] {
  const windows = rules.map(({ per = '' }) => windowMsOf(per));
  const pathsIn = (paths: Rule['read_from']) => JSON.stringify([paths].flat().sort());
  return rules.flatMap(({ per, of, read_from, timezone }, index) => {
    const found: Problem[] = [];
    if (windows[index]! < SHORTEST_WINDOW_MS || windows[index]! > LONGEST_WINDOW_MS) {
      found.push(invalidRule(index, 'per', MUST_BE.per, per));
    }
    if (timezone && !isTimeZone(timezone)) found.push(invalidRule(index, 'timezone', MUST_BE.timezone, timezone));
    const paths = rules.find((rule) => rule.of === of && rule.read_from)?.read_from;
    if (of && read_from && pathsIn(read_from) !== pathsIn(paths)) {
      found.push(invalidRule(index, 'read_from', `${show(paths)}, as in the other rule of ${show(of)}`, read_from));
    }
    return found;
  });
}

function checkPlans(settings: Values, rule: unknown, index: number): Problem[] {
  if (!isRecord(rule)) return [];
  const found: Problem[] = [];
  if (settings.per_key === true && rule.per_key === false) {
    found.push(invalidRule(index, 'per_key', 'true or unset, as per_key on the limit is for every rule', false));
  }
  if (!isRecord(rule.max_by_key)) return found;
  if (!settings.per_key && !rule.per_key) {
    found.push(invalidRule(index, 'per_key', 'true in a rule that has max_by_key', rule.per_key));
  }
  // Redis would store half a surrogate pair as another character.
  const broken = Object.keys(rule.max_by_key).find((key) => !key.isWellFormed());
  return broken ? [...found, invalidRule(index, 'max_by_key', MUST_BE.max_by_key, broken)] : found;
}

/** The rules for all set a pace, and so do those of each key. In each, only the shortest window of at most an hour does. */
function checkPaces(settings: Values, rules: Partial<Rule>[]): Problem[] {
  const paced = rules
    .map((rule, index) => ({ ...rule, index, ms: windowMsOf(rule.per ?? '') }))
    .filter(({ max, of, ms }) => max && !of && ms >= SHORTEST_WINDOW_MS && ms <= UNIT_MS.hour);
  const check = (together: typeof paced, key?: string): Problem[] => {
    const [pacer] = together
      .map((rule) => {
        const plan = key === undefined ? undefined : own(rule.max_by_key ?? {}, key);
        return { ...rule, max: plan ?? rule.max!, place: plan ? placeOfPlan(key!) : 'max' };
      })
      .sort((a, b) => a.ms - b.ms || a.max - b.max);
    const most = pacer ? Math.floor((pacer.ms * MAX_CALLS_PER_SECOND) / 1000) : 0;
    if (!pacer || pacer.max <= most) return [];
    const mustBe = `at most ${most} per ${pacer.per}, as no pace may pass ${MAX_CALLS_PER_SECOND} calls a second`;
    return [{ ...invalidRule(pacer.index, pacer.place, mustBe, pacer.max), code: 'rate_too_high' }];
  };
  const forKey = paced.filter((rule) => isForEachKey(settings, rule));
  const keys = new Set(forKey.flatMap(({ max_by_key = {} }) => Object.keys(max_by_key)));
  return [
    ...check(paced.filter((rule) => !forKey.includes(rule))),
    ...[undefined, ...keys].flatMap((key) => check(forKey, key)),
  ];
}

/** Does not repeat the value, which may hold a password or a key. */
const badUpstream = (): Problem => ({
  field: 'upstream',
  code: 'invalid_value',
  message: `upstream must be ${MUST_BE.upstream}.`,
});

function checkUpstream(upstream?: string): Problem[] {
  if (upstream === undefined) return [];
  const url = URL.canParse(upstream) ? new URL(upstream) : undefined;
  return url && !url.username && !url.password ? [] : [badUpstream()];
}
