import schema from '../../schemas/http_api_call.schema.json';
import type { Action } from '../../src/plugin/action';
import { RowgateError } from '../../src/plugin/errors';
import { CONNECT_WITHIN_MS } from '../../src/http/connect';
import { batchReferenceProblems, batchSizeOf } from './batch-inputs';
import { pack, refuseIfParted, sendAlone } from './batch-request';
import { makeCall } from './call';
import { resolveEndpoint } from './endpoint';
import { INPUTS, repeatedHeaders, repeatedKeys, RULES, timeoutMsOf, type HttpInputs } from './inputs';
import { judge } from './judge';
import { checkToken, replacedHeader, withBearer } from './oauth';
import { callProblems } from './problems';
import { previewRequest } from './request';
import { Secrets } from './secrets';
import type { Result } from '../../src/http/send';

export const httpApiCall: Action<HttpInputs> = {
  id: 'http_api_call',
  name: 'HTTP API Call',
  category: 'Floq Tools',
  credits: 0,
  description: 'Calls an API once for each row. The top-level keys of a JSON reply become outputs.',
  inputs: INPUTS,
  rules: RULES,
  outputs: [{ name: 'response_body', type: 'json', description: 'The whole reply.' }],
  outputsFor: ({ pick_outputs: picks }) =>
    picks?.length ? picks.map(({ name }) => ({ name, type: 'json' })) : undefined,
  schema,
  makesCall: true,
  warn: (inputs) => [...repeatedHeaders(inputs), ...replacedHeader(inputs)],
  check: (inputs) => [...repeatedKeys(inputs), ...batchReferenceProblems(inputs)],
  problems: callProblems,
  preview: (inputs, ...rest) => previewRequest(withBearer(inputs), ...rest),
  checkAccess: checkToken,
  longestRunMs: (inputs) => CONNECT_WITHIN_MS + timeoutMsOf(inputs),

  hostOf(inputs, lookup) {
    try {
      return resolveEndpoint(inputs, new Secrets().lookupWith(lookup)).url.host;
    } catch (error) {
      if (error instanceof RowgateError) return undefined;
      throw error;
    }
  },

  batch: { sizeOf: batchSizeOf, pack },

  run(inputs, context) {
    if (inputs.batch_size) return sendAlone(inputs, context);
    const secrets = new Secrets(context.secrets, context.lookup);
    const read = (result: Result) => judge(result, inputs, context, secrets);
    return (
      refuseIfParted(inputs, context) ?? makeCall(inputs, context, secrets, { read, without: (outcome) => outcome })
    );
  },
};
