import { parseSettings } from '../../plugin/long-numbers';
import { splitRevision } from '../../plugin/revision';
import { route, SHEET, STEP } from '../route';
import { anyObject, flag, limiterStatus, listOf, mapOf, name, node, object, outputs } from '../shapes';
import { revision, rowId, stepNames, stepOptions, text, timeOrNull } from '../shapes';

const LIMITER_CONTROLS = [
  ['GET', 'limiter', 'status', "Get a limiter's status, over all its lanes"],
  ['POST', 'pause', 'pause', 'Pause a limiter'],
  ['POST', 'resume', 'resume', 'Resume a limiter'],
] as const;

export const stepRoutes = [
  route<{ action_id: string; after?: string; name?: string }>({
    method: 'POST',
    path: `${SHEET}/actions/add`,
    summary: 'Add a step, at the end or after another',
    body: object({ action_id: text }, { after: text, name: name(200) }),
    data: object({
      ...stepNames,
      inputs: listOf(object({ name: text, type: text, required: flag, description: text })),
      outputs,
    }),
    handle: ({ engine, workflowId, body }) => engine.steps.add(workflowId, body),
  }),
  route({
    method: 'GET',
    path: `${SHEET}/actions/graph`,
    summary: 'List the steps in order, after the input node',
    data: listOf(node),
    handle: ({ engine, workflowId }) => engine.steps.graph(workflowId),
  }),
  route({
    method: 'PATCH',
    path: STEP,
    summary: "Configure Action: merge into a step's settings. GET /actions gives each action's schema",
    body: object({}, { inputs: anyObject, ...stepOptions, revision }),
    checksOwnBody: true,
    parse: parseSettings,
    data: node,
    async handle({ engine, workflowId, stepId, body: sent, warn }) {
      const { body, revision } = splitRevision(sent);
      const { node, warnings } = await engine.steps.configure(workflowId, stepId, body, { revision });
      warn(warnings);
      return node;
    },
  }),
  route({
    method: 'GET',
    path: STEP,
    summary: 'Get a step',
    data: node,
    handle: ({ engine, workflowId, stepId }) => engine.steps.get(workflowId, stepId),
  }),
  route({
    method: 'DELETE',
    path: STEP,
    summary: 'Delete a step',
    data: node,
    async handle({ engine, workflowId, stepId, warn }) {
      const { node, warnings } = await engine.steps.remove(workflowId, stepId);
      warn(warnings);
      return node;
    },
  }),
  route({
    method: 'GET',
    path: `${STEP}/outputs`,
    summary: "List a step's outputs, with those seen in its first completed row",
    data: object({ outputs }),
    handle: async ({ engine, workflowId, stepId }) => ({ outputs: await engine.steps.outputs(workflowId, stepId) }),
  }),
  route<{ after: string }>({
    method: 'PATCH',
    path: `${STEP}/move`,
    summary: 'Move a step after another, or after "input"',
    body: object({ after: text }),
    data: node,
    async handle({ engine, workflowId, stepId, body, warn }) {
      const { node, warnings } = await engine.steps.move(workflowId, stepId, body.after);
      warn(warnings);
      return node;
    },
  }),
  route<{ name: string }>({
    method: 'PATCH',
    path: `${STEP}/name`,
    summary: 'Rename a step. Its id, and so every reference to it, stays',
    body: object({ name: name(200) }),
    data: node,
    handle: ({ engine, workflowId, stepId, body }) => engine.steps.rename(workflowId, stepId, body.name),
  }),
  route<{ note: string | null }>({
    method: 'POST',
    path: `${STEP}/notes`,
    summary: "Set a step's note. An empty one removes it",
    body: object({ note: { type: ['string', 'null'] } }),
    data: node,
    handle: async ({ engine, workflowId, stepId, body }) =>
      (await engine.steps.configure(workflowId, stepId, body)).node,
  }),
  route({
    method: 'POST',
    path: `${STEP}/options/:name`,
    summary: 'List the values that an input can take now. Only shared_limit has such options',
    body: object({}, { context: { ...anyObject, description: 'Not read' } }),
    data: listOf(object({ value: text, label: text })),
    handle: ({ engine, workflowId, stepId, name }) => engine.steps.options(workflowId, stepId, name),
  }),
  route<{ row_id: string }>({
    method: 'POST',
    path: `${STEP}/preview`,
    summary: 'Show the request that a step would send for a row, without sending it',
    body: object({ row_id: rowId }),
    data: object({ method: text, url: text, headers: mapOf(text), body: { type: ['string', 'null'] } }),
    handle: ({ engine, workflowId, stepId, body }) => engine.steps.preview(workflowId, stepId, body),
  }),
  route<{ row_id?: string }>({
    method: 'POST',
    path: `${STEP}/token`,
    summary: "Get a new OAuth token under a step's settings, and say only whether that worked",
    body: object({}, { row_id: rowId }),
    data: object({ ok: flag, reason: { type: ['string', 'null'] } }),
    handle: ({ engine, workflowId, stepId, body }) => engine.access.tryStep(workflowId, stepId, body.row_id),
  }),
  ...LIMITER_CONTROLS.map(([method, path, control, summary]) =>
    route({
      method,
      path: `${STEP}/${path}`,
      summary,
      data: limiterStatus,
      handle: ({ engine, workflowId, stepId }) => engine.limiters[control](workflowId, stepId),
    }),
  ),
  route({
    method: 'GET',
    path: `${STEP}/releases`,
    summary: "Get the times of a limiter's latest releases, oldest first",
    data: object({
      released_at: listOf(text),
      batch_calls: { type: 'integer' },
      is_partial: flag,
      inputs_changed_at: timeOrNull,
    }),
    handle: ({ engine, workflowId, stepId }) => engine.limiters.releases(workflowId, stepId),
  }),
];
