/** Reads the body that is posted to an address for incoming rows: a JSON object, a list of them, or a form. */
import { invalidValue, refusal } from '../plugin/errors';
import { parseMarkingIds } from '../plugin/long-numbers';
import { isRecord, type Values } from '../plugin/values';
import { parseBody } from './body';

const FORM_TYPE = /^(application\/x-www-form-urlencoded|multipart\/form-data)\b/i;
const MAX_FORM_FIELDS = 2000;

const badForm = (code: string, how: string) => refusal([{ field: 'body', code, message: `The form ${how}.` }]);

export async function readIncomingRows(bytes: Buffer, contentType = ''): Promise<unknown[]> {
  // `curl -d` calls JSON a form. A true form never starts with a bracket, which it would have escaped.
  const isForm = FORM_TYPE.test(contentType) && !/^\s*[[{]/.test(bytes.toString('utf8', 0, 1000));
  const body = isForm ? await readForm(bytes, contentType) : parseBody(bytes, parseMarkingIds);
  if (Array.isArray(body)) return body as unknown[];
  if (isRecord(body)) return [body];
  throw refusal([invalidValue('body', 'a JSON object, a list of them, or a form', body)]);
}

/** A field that comes more than once, as ticked boxes do, gives a list. A file gives its name. */
async function readForm(bytes: Buffer, contentType: string): Promise<Values> {
  const form = await new Response(new Uint8Array(bytes), { headers: { 'content-type': contentType } })
    .formData()
    .catch(() => Promise.reject(badForm('invalid_value', 'cannot be read as the type that Content-Type names')));
  const entries = [...form];
  if (entries.length > MAX_FORM_FIELDS) throw badForm('too_large', `has more than ${MAX_FORM_FIELDS} fields`);
  const fields = new Map<string, string[]>();
  for (const [name, entry] of entries) {
    const value = typeof entry === 'string' ? entry : entry.name;
    // This character stands where bytes could not be read, so the value is no longer what was typed.
    if (value.includes('\uFFFD')) throw badForm('invalid_value', 'is not in UTF-8. Give it accept-charset="utf-8"');
    fields.set(name, [...(fields.get(name) ?? []), value]);
  }
  return Object.fromEntries([...fields].map(([name, values]) => [name, values.length > 1 ? values : values[0]]));
}
