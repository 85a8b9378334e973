import schema from '../../schemas/http_api_call.schema.json';
import type { Action } from '../../src/plugin/action';
import { RowgateError } from '../../src/plugin/errors';
import { inTurnIfHeavy } from '../../src/timing/heavy-work';
import { CONNECT_WITHIN_MS } from '../../src/http/connect';
import { batchReferenceProblems } from './batch-inputs';
import { resolveEndpoint } from './endpoint';
import { INPUTS, repeatedHeaders, repeatedKeys, RULES, timeoutMsOf, type HttpInputs } from './inputs';
import { judge } from './judge';
import { callWithToken, checkToken, replacedHeader, withBearer } from './oauth';
import { callProblems } from './problems';
import { refuseUnlessAllowed } from './refuse-host';
import { buildRequest, previewRequest } from './request';
import { Secrets } from './secrets';
import { send } from '../../src/http/send';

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
  preview: (inputs, lookup, callId) => previewRequest(withBearer(inputs), lookup, callId),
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

  async run(inputs, context) {
    const { lookup, callId } = context;
    const secrets = new Secrets(context.secrets, lookup);
    try {
      const result = await callWithToken(inputs, context, secrets, (inputs, lookup, depart) => {
        const request = buildRequest(inputs, lookup, callId);
        if (request.isHostFromRow) refuseUnlessAllowed(inputs, lookup, context.earlierHosts());
        if (request.basicToken) secrets.add(request.basicToken);
        return send(request, timeoutMsOf(inputs), depart);
      });
      if (result.type === 'retry') return result;
      const length = result.type === 'reply' ? result.text.length : 0;
      return await inTurnIfHeavy(length, () => judge(result, inputs, context, secrets));
    } catch (error) {
      if (error instanceof RowgateError) return { type: 'fail', error: secrets.hideIn(error.message) };
      throw error;
    }
  },
};
