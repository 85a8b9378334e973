/** Gives a call its OAuth token. It knows of a call, and of no row. */
import type { AccessCheck, AccessContext, Outcome, RunContext } from '../../src/plugin/action';
import { hasCode, RowgateError, type Problem } from '../../src/plugin/errors';
import { BACKOFF_START_MS, type Departure } from '../../src/plugin/feedback';
import { referencesIn, resolveText, type Lookup, type Reference } from '../../src/plugin/references';
import { own } from '../../src/plugin/values';
import type { Result } from '../../src/http/send';
import type { Credentials, Mask } from '../../src/http/tokens/credentials';
import { isSpent, type NoToken, type Token, type TokenSource } from '../../src/http/tokens/token-source';
import { tokensOf } from '../../src/http/tokens/tokens';
import { resolveEndpoint } from './endpoint';
import type { HttpInputs } from './inputs';
import type { OAuth } from './oauth-input';
import { Secrets } from './secrets';

/** A call that gets a 401 with so many tokens, while other calls get through, is itself what the destination refuses. */
const MOST_REJECTIONS = 5;
/** These say nothing of whether the token was good. */
const UNTELLING_STATUSES = [403, 429];
const BEARER = { name: 'Authorization', value: 'Bearer {{oauth.access_token}}' };

type Retry = Extract<Outcome, { type: 'retry' }>;

const nameOf = ({ path }: Reference) => path.join('.');
const textsReadBy = (inputs: Partial<HttpInputs>) =>
  referencesIn(inputs)
    .filter(({ source }) => source === 'oauth')
    .map(nameOf);

const getsBearer = (inputs: Partial<HttpInputs>) =>
  inputs.oauth !== undefined && !textsReadBy(inputs).includes('access_token');

/** The inputs with the header that carries the token, unless the step sends that in a way of its own. */
export const withBearer = (inputs: HttpInputs): HttpInputs =>
  getsBearer(inputs) ? { ...inputs, headers: [...(inputs.headers ?? []), BEARER] } : inputs;

export function replacedHeader(inputs: Partial<HttpInputs>): Problem[] {
  if (!getsBearer(inputs) || !inputs.headers?.some(({ name }) => name.toLowerCase() === 'authorization')) return [];
  const message =
    'headers has Authorization, which the OAuth token replaces. Remove it, or use {{oauth.access_token}} in it.';
  return [{ field: 'headers', code: 'repeated_name', message }];
}

const mask: Mask = (text, values) => {
  const secrets = new Secrets();
  for (const value of values) secrets.add(value);
  return secrets.hideIn(text);
};

function tokenUrlOf({ token_url }: OAuth, lookup: Lookup): string {
  try {
    const { url, isHostFromRow } = resolveEndpoint({ endpoint: token_url, method: 'GET' }, lookup);
    if (isHostFromRow) throw new RowgateError('invalid_endpoint', 'endpoint cannot have its host from a row.');
    return url.href;
  } catch (error) {
    if (!hasCode(error, 'invalid_endpoint')) throw error;
    throw new RowgateError('invalid_endpoint', (error as Error).message.replace('endpoint', 'oauth.token_url'));
  }
}

/** `lookup` must read secrets too. */
function credentialsOf(oauth: OAuth, lookup: Lookup): Credentials {
  const secrets: string[] = [];
  const noting: Lookup = (reference) => {
    const value = lookup(reference);
    if (reference.source === 'secret') secrets.push(String(value).trim());
    return value;
  };
  const fill = (template: string) => resolveText(template, noting).trim();
  const params = [...(oauth.scope ? [{ name: 'scope', value: oauth.scope }] : []), ...(oauth.params ?? [])];
  return {
    tokenUrl: tokenUrlOf(oauth, noting),
    clientId: fill(oauth.client_id),
    clientSecret: oauth.client_secret && fill(oauth.client_secret),
    seed: oauth.refresh_token && fill(oauth.refresh_token),
    usesBasic: oauth.client_auth === 'basic',
    params: params.map(({ name, value }) => [name, fill(value)]),
    secrets,
  };
}

/** A text that the token's reply lacks would be missing from every call. */
function unlessLacking(found: Token | NoToken, inputs: Partial<HttpInputs>): Token | NoToken {
  const lacking = found.type === 'token' && textsReadBy(inputs).find((name) => own(found.texts, name) === undefined);
  return lacking ? { type: 'refused', reason: `The token's reply has no ${lacking}, which this step reads.` } : found;
}

/** Redis has the tokens, and its trouble is no fault of the call. */
function asTrouble(error: unknown): NoToken {
  if (!(error instanceof RowgateError)) throw error;
  return { type: 'unavailable', reason: error.message, waitMs: BACKOFF_START_MS };
}

/** No call was made, so the rows keep their attempts, and go back to wait. */
function withoutToken(trouble: NoToken, { tries }: RunContext): Retry {
  const { reason } = trouble;
  if (trouble.type === 'refused') {
    const feedback = { verdict: 'pause', reason, whyNoCall: 'The step could get no OAuth token.' } as const;
    return { type: 'retry', waitMs: 0, tries, feedback, error: `oauth_refused: ${reason}` };
  }
  const { waitMs } = trouble;
  const feedback = {
    verdict: 'held',
    reason,
    holdMs: waitMs,
    whyNoCall: 'The step waits for an OAuth token.',
  } as const;
  return { type: 'retry', waitMs, tries, feedback };
}

/** Tells the token's source how a call went, and whether that call is to be made again with another token. */
async function needsNewToken(result: Result, source: TokenSource, token: Token, context: RunContext) {
  if (result.type !== 'reply') return false;
  if (result.status !== 401) {
    if (result.status < 500 && !UNTELLING_STATUSES.includes(result.status)) source.noteAccepted(token);
    return false;
  }
  if (tokensOf(context.store).countRejection(context.callId) > MOST_REJECTIONS) return false;
  // If this threw, the call would be made again at once, with no slot.
  return source.noteRejected(token).catch(() => true);
}

/** Makes one call. `lookup` reads secrets and the token. */
type Call = (inputs: HttpInputs, lookup: Lookup, depart: Departure) => Promise<Result>;

/**
 * Makes the call with the step's token, if it has `oauth`, and has `secrets` hide that. Gives the call's result, or the
 * outcome if a token stood in its way. With a token in hand, nothing is awaited before the call.
 */
export async function callWithToken(
  inputs: HttpInputs,
  context: RunContext,
  secrets: Secrets,
  call: Call,
): Promise<Result | Retry> {
  const { store, stepKey, depart, tries } = context;
  const [tokens, workflowId] = [tokensOf(store), stepKey.split(':', 1)[0]!];
  const lookup = secrets.lookupWith(context.lookup);
  const hideTokens = () => tokens.sentIn(workflowId).forEach((value) => secrets.add(value));
  if (!inputs.oauth) {
    hideTokens();
    return call(inputs, lookup, depart);
  }

  const source = tokens.source(credentialsOf(inputs.oauth, lookup), mask);
  const token = unlessLacking(source.current() ?? (await source.get().catch(asTrouble)), inputs);
  if (token.type !== 'token') return withoutToken(token, context);
  tokens.noteSent(workflowId, stepKey, token.secrets);
  hideTokens();
  const result = await call(
    withBearer(inputs),
    (reference) => (reference.source === 'oauth' ? own(token.texts, nameOf(reference)) : lookup(reference)),
    // A token can run out while its call waits for a connection, or for its turn.
    async (opening) => (await depart(opening)) && !isSpent(token),
  );
  if (await needsNewToken(result, source, token, context)) return { type: 'retry', waitMs: 0, tries };
  // A failed call can keep its id, and must have all its chances when it is run again.
  if (result.type === 'reply') tokens.forgetRejections(context.callId);
  return result;
}

export async function checkToken(
  inputs: Partial<HttpInputs>,
  context: AccessContext,
): Promise<AccessCheck | undefined> {
  const { oauth } = inputs;
  if (!oauth) return undefined;
  const readsRow = referencesIn(oauth).some(({ source }) => source !== 'secret');
  if (readsRow && !context.lookup) return { type: 'needs row', reason: 'These credentials depend on a row.' };
  const secrets = new Secrets();
  let credentials: Credentials;
  try {
    credentials = credentialsOf(oauth, secrets.lookupWith(context.lookup ?? (() => undefined)));
  } catch (error) {
    if (error instanceof RowgateError) return { type: 'refused', reason: secrets.hideIn(error.message) };
    throw error;
  }
  const found = unlessLacking(await tokensOf(context.store).source(credentials, mask).check(context.mustBeNew), inputs);
  return found.type === 'token' ? { type: 'ok' } : { type: found.type, reason: found.reason };
}
