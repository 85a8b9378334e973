/** The routes that are about no workflow. */
import type { Engine } from '../../engine/engine';
import type { Action } from '../../plugin/action';
import { namesSharedLimit } from '../../plugin/configure';
import { ACTIONS, readSampleReply } from '../../registry';
import { forecast } from '../../library/forecast';
import { route } from '../route';
import { anyObject, count, flag, listOf, object, text, timeOrNull } from '../shapes';

function catalogueEntry(action: Action) {
  const { id, name, category, credits, description, outputs, schema } = action;
  const inputs = Object.entries(action.inputs).map(([name, input]) => ({
    name,
    label: input.label,
    type: input.type,
    required: input.required ?? false,
    description: input.description,
    default: input.default,
    example: input.example,
    options: input.options,
    accepts_references: input.references !== undefined,
  }));
  const traits = {
    is_limiter: !!action.parksRows,
    makes_call: !!action.makesCall,
    stops_rows: !!action.stopsRows,
    has_preview: !!action.preview,
  };
  return { action_id: id, name, category, credits, description, ...traits, inputs, outputs, schema };
}

const input = object(
  { name: text, label: text, type: text, required: flag, description: text, accepts_references: flag },
  { default: text, example: text, options: listOf(object({ value: text, label: text })) },
);

type ForecastRequest = Parameters<typeof forecast>[0];

/** A body that names a shared limit and brings none of its own is about the stored ones. It is not yet checked. */
async function withStoredLimits(engine: Engine, body: ForecastRequest): Promise<ForecastRequest> {
  const needsStored = body?.shared_limits === undefined && ACTIONS.some((action) => namesSharedLimit(action, body));
  if (!needsStored) return body;
  const stored = await engine.sharedLimits.list();
  return { ...body, shared_limits: Object.fromEntries(stored.map(({ name, settings }) => [name, settings])) };
}

export const catalogueRoutes = [
  route({
    method: 'GET',
    path: '/actions',
    summary: 'List the actions, each with its inputs, outputs and schema',
    data: listOf(
      object({
        ...{ action_id: text, name: text, category: text, credits: count, description: text },
        ...{ is_limiter: flag, makes_call: flag, stops_rows: flag, has_preview: flag },
        inputs: listOf(input),
        outputs: listOf(object({ name: text, type: text, description: text })),
        schema: anyObject,
      }),
    ),
    handle: () => ACTIONS.map(catalogueEntry),
  }),
  route<ForecastRequest>({
    method: 'POST',
    path: '/forecast',
    summary: 'Work out, by local date, when rows would pass one lane of a rate limiter',
    body: object(
      { inputs: anyObject, arrivals: listOf(object({ at: text, rows: count })) },
      { shared_limits: anyObject, rows_per_slot: count },
    ),
    checksOwnBody: true,
    data: object({
      days: listOf(object({ date: text, arrived: count, released: count, expired: count, carried_over: count })),
      first_release_at: timeOrNull,
      drains_at: timeOrNull,
      gap_ms: count,
    }),
    async handle({ engine, body, warn }) {
      const { warnings = [], ...data } = forecast(await withStoredLimits(engine, body));
      warn(warnings);
      return data;
    },
  }),
  route<Parameters<typeof readSampleReply>[0]>({
    method: 'POST',
    path: '/sample-reply',
    summary: "Show what a reply to a batch would make of each row, under an http_api_call's inputs",
    body: object({
      inputs: anyObject,
      rows: { ...listOf({ type: 'string', minLength: 1, maxLength: 512 }), minItems: 1, maxItems: 1000 },
      status: { type: 'integer', minimum: 200, maximum: 599 },
      body: { type: 'string', maxLength: 262_144 },
    }),
    data: listOf(object({ fate: text }, { outputs: anyObject, error: text })),
    handle: ({ body }) => readSampleReply(body),
  }),
];
