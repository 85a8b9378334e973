import type { SharedLimitData } from '../../gate/shared/controls';
import { SETTINGS_SCHEMA as settings } from '../../gate/shared/settings';
import { revisionOf, splitRevision } from '../../plugin/revision';
import { PROXY_PATH } from '../proxy/target';
import { route, type Call } from '../route';
import { count, flag, listOf, object, revision, text, timeOrNull } from '../shapes';

const LIMIT = '/shared-limits/:name';

const status = object(
  {
    waiting: count,
    in_flight: count,
    paused: flag,
    held_until: timeOrNull,
    held_reason: { type: ['string', 'null'] },
    next_slot_at: timeOrNull,
    learned_share: { type: 'number', minimum: 0, maximum: 1 },
    used: {
      type: ['array', 'null'],
      items: { type: ['number', 'null'] },
      description: 'For each rule, or null if it is for each key. The whole is null under the per_key of the limit',
    },
    members: listOf(object({ name: text, waiting: count }, { workflow_id: text, action_instance_id: text })),
  },
  { warning: text },
);
const data = object({ name: text, settings, revision: text, status }, { proxy_url: text });

const withRevision = (limit: SharedLimitData) => ({ ...limit, revision: revisionOf(limit.settings) });

const limitsFor = ({ engine, origin }: Call<unknown>) => engine.sharedLimits.proxiedAt(origin + PROXY_PATH);

export const sharedLimitRoutes = [
  route({
    method: 'PUT',
    path: LIMIT,
    summary: 'Create a shared limit, or replace its settings',
    body: { ...settings, properties: { ...(settings.properties as object), revision } },
    checksOwnBody: true,
    data,
    async handle(call) {
      const { body, revision } = splitRevision(call.body);
      const { warnings = [], ...limit } = await limitsFor(call).configure(call.name, body, revision);
      call.warn(warnings);
      return withRevision(limit);
    },
  }),
  route({
    method: 'GET',
    path: '/shared-limits',
    summary: 'List the shared limits',
    data: listOf(data),
    handle: async (call) => (await limitsFor(call).list()).map(withRevision),
  }),
  route({
    method: 'GET',
    path: LIMIT,
    summary: 'Get a shared limit',
    data,
    handle: (call) => limitsFor(call).get(call.name).then(withRevision),
  }),
  route({
    method: 'POST',
    path: `${LIMIT}/pause`,
    summary: 'Stop every member of a shared limit',
    data,
    handle: (call) => limitsFor(call).setPaused(call.name, true).then(withRevision),
  }),
  route({
    method: 'POST',
    path: `${LIMIT}/resume`,
    summary: 'Restart every member of a shared limit, at its full pace, and end every hold',
    data,
    handle: (call) => limitsFor(call).setPaused(call.name, false).then(withRevision),
  }),
  route({
    method: 'DELETE',
    path: LIMIT,
    summary: 'Delete a shared limit that no step, limiter or live run names',
    data,
    handle: (call) => limitsFor(call).remove(call.name).then(withRevision),
  }),
];
