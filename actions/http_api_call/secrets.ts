import { RowgateError, show } from '../../src/plugin/errors';
import type { Lookup, Reference } from '../../src/plugin/references';
import { isRecord, mapStrings, own, toText } from '../../src/plugin/values';
import { parseReply } from './json-text';
import { readEntries, readSecret } from './secret-sources';

/** Hiding a shorter value would garble ordinary text, and such a value keeps nothing safe. */
const MIN_HIDDEN_LENGTH = 4;
/** A part of a secret that is shorter than this, such as the `/api/v1` of a URL, is taken to be ordinary text. */
const MIN_HIDDEN_PART_LENGTH = 12;
/** Anything shorter would be found by chance in an encoded image. */
const MIN_HIDDEN_BASE64_LENGTH = 8;
const MAX_PIECE_LENGTH = 8000;
const HIDDEN = '[secret]';

/** A pattern for one character as URLs, forms, headers, HTML and JSON (also JSON inside JSON) spell it. */
function spellingsOf(character: string): string {
  const hex = (code: number, digits: number) => code.toString(16).padStart(digits, '0');
  const units = character.split('').map((unit) => `\\u${hex(unit.charCodeAt(0), 4)}`);
  const bytes = [...Buffer.from(character)].map((byte) => hex(byte, 2));
  const spellings = [
    `\\\\{0,3}${units.join('')}`,
    units.map((unit) => `\\\\?\\${unit}`).join(''),
    bytes.map((byte) => `%(?:25){0,2}${byte}`).join(''),
    '&#?\\w{2,7};',
  ];
  if (bytes.length > 1) spellings.push(bytes.map((byte) => `\\x${byte}`).join(''));
  if (character === ' ') spellings.push('\\+', '%(?:25)?2b');
  if (character < ' ') spellings.push('\\\\{1,2}[nrt]');
  // The longer spellings come first, so that one at the end of a secret is hidden whole.
  return `(?:${spellings.reverse().join('|')})`;
}

function stringsInJson(text: string): string[] {
  const strings: string[] = [];
  mapStrings(parseReply(text), (found) => strings.push(found));
  return strings;
}

/**
 * What a destination may repeat by itself: the token of `Bearer <token>`, the path and query of a webhook's URL, and
 * each value of a secret that is JSON.
 */
function partsOf(secret: string): string[] {
  const url = /^https?:/i.test(secret) && URL.canParse(secret) ? new URL(secret) : undefined;
  const parts = url ? [url.pathname, url.search.slice(1)] : [secret.replace(/^\w+ /, ''), ...stringsInJson(secret)];
  return parts.filter((part) => part.length >= MIN_HIDDEN_PART_LENGTH);
}

/**
 * Base64 spells a value in one of three ways, by how many bytes come before it. The characters at either end depend on
 * its neighbours too, and are left off.
 */
function base64Of(secret: string): string[] {
  const inside = [0, 1, 2].map((shift) => {
    const bytes = Buffer.from(' '.repeat(shift) + secret);
    return bytes.toString('base64').slice(Math.ceil((shift * 4) / 3), Math.floor((bytes.length * 4) / 3));
  });
  const alone = Buffer.from(secret).toString('base64');
  return [alone, alone.replace(/=+$/, ''), ...inside]
    .filter((text) => text.length >= MIN_HIDDEN_BASE64_LENGTH)
    .flatMap((text) => [text, text.replaceAll('+', '-').replaceAll('/', '_')]);
}

/** A pattern cannot hold a run of 32,768 letters, so a text that long is hidden in pieces, none of them short. */
function piecesOf(text: string): string[] {
  if (text.length <= MAX_PIECE_LENGTH) return [text];
  const middle = Math.floor(text.length / 2);
  return [text.slice(0, middle), text.slice(middle)].flatMap(piecesOf);
}

/** By the values that they hide. Most rows of a step have the same, so a pattern is made once. */
const patterns = new Map<string, RegExp>();
const MAX_PATTERNS = 100;

function patternFor(values: string[]): RegExp {
  const name = values.join('\0');
  let pattern = patterns.get(name);
  if (pattern) return pattern;
  const texts = [...new Set([...values, ...values.flatMap(base64Of)].flatMap(piecesOf))].sort(
    (a, b) => b.length - a.length,
  );
  pattern = new RegExp(texts.map((text) => text.replace(/\W/gu, spellingsOf)).join('|'), 'gi');
  if (patterns.size >= MAX_PATTERNS) patterns.clear();
  patterns.set(name, pattern);
  return pattern;
}

/** Reads secrets for one call, and keeps them out of whatever is stored of it, as a reply may echo them. */
export class Secrets {
  private readonly values = new Set<string>();
  private pattern?: RegExp;

  /** These secrets are hidden even if this call does not send them. `lookup` says which entries are the row's. */
  constructor(references: Reference[] = [], lookup: Lookup = () => undefined) {
    this.hideAlso(references, lookup);
  }

  hideAlso(references: Reference[], lookup: Lookup): void {
    for (const reference of references) {
      try {
        this.read(reference, lookup);
      } catch (error) {
        // A secret with no value has nothing to hide, and fails only the call that sends it.
        if (!(error instanceof RowgateError)) throw error;
      }
    }
  }

  lookupWith(lookup: Lookup): Lookup {
    return (reference) => (reference.source === 'secret' ? this.read(reference, lookup) : lookup(reference));
  }

  add(value: string): void {
    if (value.length < MIN_HIDDEN_LENGTH || this.values.has(value)) return;
    for (const text of [value, ...partsOf(value)]) this.values.add(text);
    this.pattern = undefined;
  }

  hideIn(text: string): string {
    if (this.values.size === 0) return text;
    this.pattern ??= patternFor([...this.values]);
    return text.replace(this.pattern, HIDDEN);
  }

  hideInJson(value: unknown): unknown {
    if (this.values.size === 0) return value;
    if (typeof value === 'string') return this.hideIn(value);
    if (typeof value === 'number') return this.values.has(String(value)) ? HIDDEN : value;
    if (Array.isArray(value)) return value.map((item) => this.hideInJson(item));
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [this.hideIn(name), this.hideInJson(item)]));
  }

  private read({ path, entry }: Reference, lookup: Lookup): string {
    const name = path.join('.');
    const value = entry ? entryOf(name, entry, lookup) : readSecret(name).text;
    this.add(value.trim());
    return value;
  }
}

function entryOf(name: string, entry: Reference, lookup: Lookup): string {
  const key = toText(lookup(entry)).trim();
  const value = own(readEntries(name), key);
  if ((typeof value === 'string' && value !== '') || typeof value === 'number') return String(value);
  const lacks = value === undefined ? 'no entry' : 'no text in its entry';
  throw new RowgateError(
    'secret_entry_missing',
    `secret_entry_missing: the secret ${name} has ${lacks} ${show(key)}, which is this row's ${entry.text}.`,
  );
}
