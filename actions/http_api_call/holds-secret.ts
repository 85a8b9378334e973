/** Whether a request has a credential in it. One that is typed in, or that an earlier call fetched, is as secret as any. */
import { referencesIn } from '../../src/plugin/references';
import { isRecord } from '../../src/plugin/values';
import type { HttpInputs, Pair } from './inputs';

const KEY = '(api|access|app|secret|private|subscription|license)[-_]?key';
const IN_HEADER_OR_QUERY = new RegExp(`auth(?!or(?!iz))|cookie|token$|secret|password|^key$|${KEY}`, 'i');
/** A body has the row's own fields too, such as `secretary`, so there the name must end in such a word. */
const IN_BODY = new RegExp(`(auth|authorization|token|secret|password|${KEY})$`, 'i');

/** A credential from the row is the row's own, and may go to the host that the row names. */
const isNotFromRow = (value: unknown) =>
  typeof value === 'string' && value !== '' && !referencesIn(value).some(({ source }) => source === 'input');

function hasCredential(json: unknown): boolean {
  if (Array.isArray(json)) return json.some(hasCredential);
  const fields = isRecord(json) ? Object.entries(json) : [];
  return fields.some(([name, value]) => (IN_BODY.test(name) && isNotFromRow(value)) || hasCredential(value));
}

/** The login and the query that are typed into an endpoint. A login with no password is itself a token. */
function pairsIn(endpoint: string): Pair[] {
  const [, user, password] = /^https?:\/\/([^/\\?#:]*)(?::([^/\\?#]*))?@/i.exec(endpoint) ?? [];
  const query = [...new URLSearchParams(/\?.*/s.exec(endpoint)?.[0])].map(([name, value]) => ({ name, value }));
  return [{ name: 'password', value: password || user || '' }, ...query];
}

export function holdsSecret(inputs: Partial<HttpInputs>): boolean {
  const { endpoint = '', query_params = [], headers = [], body = [], body_json, batch_item, oauth } = inputs;
  const bodies = [body.map(({ name, value }) => ({ [name]: value })), body_json, batch_item];
  const pairs = [...headers, ...query_params, ...pairsIn(endpoint)];
  return (
    oauth !== undefined ||
    referencesIn([endpoint, pairs, bodies]).some(({ source }) => source === 'secret') ||
    pairs.some(({ name, value }) => IN_HEADER_OR_QUERY.test(name) && isNotFromRow(value)) ||
    hasCredential(bodies)
  );
}
