import { RowgateError } from '../../src/plugin/errors';
import type { Lookup } from '../../src/plugin/references';
import { isRecord } from '../../src/plugin/values';
import { percentEncode } from './endpoint';

/** Hiding a shorter value would garble ordinary text, and such a value keeps nothing safe. */
const MIN_HIDDEN_LENGTH = 4;

/** Reads secrets for one call, and keeps them out of whatever is stored of it, as a reply may echo them. */
export class Secrets {
  private readonly spellings = new Set<string>();

  lookupWith(lookup: Lookup): Lookup {
    return (reference) => (reference.source === 'secret' ? this.read(reference.path.join('.')) : lookup(reference));
  }

  hideIn(text: string): string {
    const longestFirst = [...this.spellings].sort((a, b) => b.length - a.length);
    return longestFirst.reduce((hidden, spelling) => hidden.replaceAll(spelling, '[secret]'), text);
  }

  hideInJson(value: unknown): unknown {
    if (this.spellings.size === 0) return value;
    if (typeof value === 'string') return this.hideIn(value);
    if (typeof value === 'number') return this.spellings.has(String(value)) ? '[secret]' : value;
    if (Array.isArray(value)) return value.map((item) => this.hideInJson(item));
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [this.hideIn(name), this.hideInJson(item)]));
  }

  private read(name: string): string {
    const variable = `ROWGATE_SECRET_${name}`;
    const value = process.env[variable];
    if (!value)
      throw new RowgateError('secret_unset', `{{secret.${name}}} needs the variable ${variable}, which is unset.`);
    if (value.length >= MIN_HIDDEN_LENGTH) {
      const inJson = JSON.stringify(value).slice(1, -1);
      const inForm = new URLSearchParams({ value }).toString().slice('value='.length);
      const all = [value, value.trim(), percentEncode(value), inForm, inJson, inJson.replaceAll('/', '\\/')];
      for (const spelling of all) if (spelling !== '') this.spellings.add(spelling);
    }
    return value;
  }
}
