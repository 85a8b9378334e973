import type { ChainProblem, Surroundings } from '../../src/plugin/chain-problems';
import { hasCode, toError } from '../../src/plugin/errors';
import { isFromSettings, parseTemplate, referencesIn } from '../../src/plugin/references';
import type { HttpInputs } from './inputs';
import { holdsSecret } from './holds-secret';
import { readEntries, readSecret } from './secret-sources';

export function callProblems(inputs: Partial<HttpInputs>, surroundings: Surroundings): ChainProblem[] {
  return [...unsetSecrets(inputs), ...noHostAllowed(inputs, surroundings), ...noBatches(inputs, surroundings)];
}

/** The row names the whole host, and nothing says which hosts may have the secret, so every row would fail. */
function noHostAllowed(inputs: Partial<HttpInputs>, { before }: Surroundings): ChainProblem[] {
  const [host, next = ''] = parseTemplate((inputs.endpoint ?? '').replace(/^https?:\/\/([^/\\?#]*@)?/i, ''));
  const isFromRow = typeof host === 'object' && !isFromSettings(host) && !host.digits;
  if (!isFromRow || typeof next !== 'string' || !/^([/?#]|$)/.test(next) || !holdsSecret(inputs)) return [];
  if (inputs.allowed_hosts?.length || before.some((step) => step.host !== undefined)) return [];
  const message =
    `This call holds a secret, and ${host.text} names its host, so no row would be sent. ` +
    'List the hosts that may have the secret in Allowed hosts (allowed_hosts).';
  return [{ code: 'host_not_allowed', message }];
}

/** An unset secret would fail every row, one slot at a time. */
function unsetSecrets(inputs: object): ChainProblem[] {
  const messages = new Set<string>();
  for (const { path, entry } of referencesIn(inputs).filter(({ source }) => source === 'secret')) {
    try {
      (entry ? readEntries : readSecret)(path.join('.'));
    } catch (error) {
      if (!hasCode(error, 'secret_unset')) throw error;
      messages.add(toError(error).message);
    }
  }
  return [...messages].map((message) => ({ code: 'unset_secret', message }));
}

function noBatches({ batch_size }: Partial<HttpInputs>, { before }: Surroundings): ChainProblem[] {
  const limiter = before.at(-1);
  if (!batch_size || limiter?.releasesBatches) return [];
  const message = limiter?.parksRows
    ? 'Rows go one to a call. With batches, the limiter above would count calls a day, and let many times as many ' +
      'rows through. Set its Daily limit (daily_limit), which counts rows.'
    : 'Rows go one to a call, since it is a limiter that gathers them. Put one directly before this step.';
  return [{ code: 'batch_needs_limiter', message }];
}
