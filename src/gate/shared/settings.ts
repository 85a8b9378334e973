/** Cleans and checks the name and the settings of a shared limit. */
import type { ErrorObject } from 'ajv';
import schema from '../../../schemas/shared_limit.schema.json';
import { invalidValue, refusal, refuseIfAny, show, type Problem } from '../../plugin/errors';
import { booleanKind, cleaningText } from '../../plugin/inputs';
import { readLength } from '../../plugin/length';
import { placeOf, validatorOf } from '../../plugin/validate';
import { isRecord, own, type Values } from '../../plugin/values';
import { cleanTimeZone, isTimeZone } from '../calendar/sending-period';
import { DAY_MS, MINUTE_MS } from '../calendar/wall-clock';

export interface Rule {
  max: number;
  per: string;
  of?: string;
  read_from?: string;
  timezone?: string;
  per_key?: boolean;
  max_by_key?: Record<string, number>;
}

export interface SharedLimitSettings {
  rules: Rule[];
  per_key?: boolean;
  max_in_flight?: number;
  learn?: boolean;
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

const PERIODS = { second: 1000, minute: MINUTE_MS, hour: 60 * MINUTE_MS, day: DAY_MS };
const SHORTEST_WINDOW_MS = 100;
const LONGEST_WINDOW_MS = 31 * DAY_MS;
export const MAX_CALLS_PER_SECOND = 2000;
/** No settings have nearly so many keys or rules, and each would cost an error. */
const MAX_ENTRIES = 100;

/** Each completes the sentence "<key> must be …". */
const MUST_BE = {
  settings: 'an object such as {"rules": [{"max": 100, "per": "10s"}]}',
  rules: `a list of 1 to ${MAX_RULES} rules`,
  rule: 'an object such as {"max": 100, "per": "10s"}',
  max: 'a whole number from 1, of at most 12 digits',
  per: 'second, minute, hour, day, or a length from 100ms to 31d such as 10s',
  of: 'a unit such as tokens, of at most 64 characters and without "=" or ","',
  read_from: 'a path in the reply such as usage.total_tokens',
  timezone: 'an IANA time zone name such as Europe/London',
  per_key: 'true or false',
  max_in_flight: 'a whole number from 1 to 999999999',
  learn: 'true or false',
  upstream: 'an http or https URL with no query, fragment or password',
};

const cleanCount = cleaningText((text) => (/^\d{1,15}$/.test(text) ? Number(text) : undefined));

const CLEANERS: Record<string, ((value: unknown) => unknown) | undefined> = {
  rules: (rules) => (Array.isArray(rules) && rules.length <= MAX_ENTRIES ? rules.map(cleanRule) : rules),
  max: cleanCount,
  max_by_key: (plans) =>
    isRecord(plans)
      ? Object.fromEntries(Object.entries(plans).map(([key, max]) => [key, cleanCount(max) ?? max]))
      : plans,
  per: cleaningText((text) => (own(PERIODS, text.toLowerCase()) ? text.toLowerCase() : readLength(text)?.clean)),
  read_from: cleaningText((path) => path.replace(/^\.\s*/, '')),
  timezone: cleaningText(cleanTimeZone),
  max_in_flight: cleanCount,
  per_key: (value) => booleanKind.clean?.(value),
  learn: (value) => booleanKind.clean?.(value),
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
  // Taken as a unit, "calls" would need a cost on every call.
  if (typeof rule.of === 'string' && rule.of.toLowerCase() === 'calls') delete rule.of;
  return rule;
}

export function windowMsOf(per: string): number {
  return own(PERIODS, per) ?? readLength(per)?.ms ?? NaN;
}

export function checkLimitName(name: unknown): Problem[] {
  return validatorOf(NAME_SCHEMA)(name) ? [] : [invalidValue('name', NAME_RULE, name)];
}

/** Gives the settings in their stored form, or throws with every problem at once. */
export function readSettings(sent: unknown): SharedLimitSettings {
  if (!isRecord(sent)) throw refusal([invalidValue('settings', MUST_BE.settings, sent)]);
  const settings = cleanKeys(sent);
  const rules: unknown[] = Array.isArray(settings.rules) ? settings.rules : [];
  if (rules.length > MAX_ENTRIES) throw refusal([invalidValue('rules', MUST_BE.rules, rules)]);
  if ([settings, ...rules].some((part) => isRecord(part) && Object.keys(part).length > MAX_ENTRIES)) {
    throw refusal([invalidValue('settings', MUST_BE.settings, sent)]);
  }

  const validate = validatorOf(schema);
  const errors = validate(settings) ? [] : (validate.errors ?? []);
  const isValid = (path: string) => !errors.some((error) => error.instancePath === path);
  const validKeys = (rule: unknown, index: number): Partial<Rule> =>
    Object.fromEntries(Object.entries(isRecord(rule) ? rule : {}).filter(([key]) => isValid(`/rules/${index}/${key}`)));
  const problems = [
    ...errors.map(describe),
    ...checkRules(rules.map(validKeys)),
    ...(isValid('/upstream') ? checkUpstream(settings.upstream as string | undefined) : []),
  ];
  refuseIfAny([...new Map(problems.map((problem) => [problem.message, problem])).values()]);
  return settings as unknown as SharedLimitSettings;
}

const invalidRule = (index: number, key: string, mustBe: string, value: unknown): Problem => ({
  ...invalidValue(`rules[${index}].${key}`, mustBe, value),
  field: 'rules',
});

function describe({ instancePath, schemaPath, params, data, parentSchema }: ErrorObject): Problem {
  const { additionalProperty, missingProperty } = params as Record<string, string | undefined>;
  const path = [...instancePath.split('/').slice(1), ...(missingProperty ? [missingProperty] : [])];
  if (additionalProperty !== undefined) {
    const keys = Object.keys((parentSchema as { properties: Values }).properties).join(', ');
    const message = `${show(additionalProperty)} is not a key of ${placeOf(path) || 'the settings'}. Use ${keys}.`;
    return { field: path[0] ?? additionalProperty, code: 'unknown_field', message };
  }
  if (path[0] === 'upstream') return badUpstream();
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
  const problems = rules.flatMap(({ per, of, read_from, timezone }, index) => {
    const found: Problem[] = [];
    if (windows[index]! < SHORTEST_WINDOW_MS || windows[index]! > LONGEST_WINDOW_MS) {
      found.push(invalidRule(index, 'per', MUST_BE.per, per));
    }
    if (timezone && !isTimeZone(timezone)) found.push(invalidRule(index, 'timezone', MUST_BE.timezone, timezone));
    const path = rules.find((rule) => rule.of === of && rule.read_from)?.read_from;
    if (of && read_from && read_from !== path) {
      found.push(invalidRule(index, 'read_from', `${show(path)}, as in the other rule of ${show(of)}`, read_from));
    }
    return found;
  });

  // Only the shortest window sets a pace, and only if it is at most an hour.
  const [pacer] = rules
    .map(({ max, per, of }, index) => ({ index, max, per, of, ms: windows[index]! }))
    .filter(({ max, of, ms }) => max && !of && ms >= SHORTEST_WINDOW_MS && ms <= PERIODS.hour)
    .sort((a, b) => a.ms - b.ms || a.max! - b.max!);
  const most = pacer ? Math.floor((pacer.ms * MAX_CALLS_PER_SECOND) / 1000) : 0;
  if (pacer && pacer.max! > most) {
    const mustBe = `at most ${most} per ${pacer.per}, as no pace may pass ${MAX_CALLS_PER_SECOND} calls a second`;
    problems.push({ ...invalidRule(pacer.index, 'max', mustBe, pacer.max), code: 'rate_too_high' });
  }
  return problems;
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
