/** What `rowgate status --json` prints. */
import type { GateStatus } from '../../gate/gate';
import type { SharedLimitData } from '../../gate/shared/controls';
import type { SharedLimitStatus } from '../../gate/shared/types';
import { hasCode } from '../../plugin/errors';
import { stepTitle } from '../../plugin/step-title';
import { chunks } from '../../plugin/values';
import { actionOf } from '../run/sheet';
import type { Flow, Namespace } from './namespace';

const FLOWS_READ_AT_ONCE = 20;

export interface LimiterLine extends GateStatus {
  action_instance_id: string;
  name: string;
  shared_limit: string | null;
}

export interface FlowStatus {
  id: string;
  name: string;
  limiters: LimiterLine[];
}

export type SharedLimitLine = SharedLimitStatus &
  Pick<GateStatus, 'next_release_at' | 'drains_at'> & {
    id: string;
    name: string;
    /** `limiter`: each member that has rows keeps them back itself, for instance because it is paused. */
    waiting_for: 'paused' | 'hold' | 'slot' | 'limiter' | null;
  };

export interface Status {
  server_running: boolean;
  workflows: FlowStatus[];
  runs: FlowStatus[];
  shared_limits: SharedLimitLine[];
}

/** A limit's name has no colon, so this is no other limit's name. */
export const sharedLimitId = (name: string) => `limit:${name}`;

export async function limitersOf({ engine, workflowId }: Flow): Promise<LimiterLine[]> {
  const steps = (await engine.steps.graph(workflowId)).filter((step) => actionOf(step)?.parksRows);
  return Promise.all(
    steps.map(async (step) => ({
      action_instance_id: step.action_instance_id,
      name: stepTitle(step.action_instance_id, step.display_name, actionOf(step)!.name),
      shared_limit: (step.inputs.shared_limit as string | undefined) ?? null,
      ...(await engine.limiters.status(workflowId, step.action_instance_id)),
    })),
  );
}

/** A workflow that is deleted meanwhile is left out. One that loses a limiter meanwhile is read again. */
async function readFlow(flow: Flow): Promise<FlowStatus[]> {
  const read = async () => [{ id: flow.id, name: flow.name, limiters: await limitersOf(flow) }];
  const isGone = (error: unknown) => hasCode(error, 'not_found') || hasCode(error, 'not_configured');
  return read()
    .catch((error: Error) => (isGone(error) ? read() : Promise.reject(error)))
    .catch((error: Error) => (isGone(error) ? [] : Promise.reject(error)));
}

async function readFlows(flows: Flow[]): Promise<FlowStatus[]> {
  const found: FlowStatus[] = [];
  for (const some of chunks(flows, FLOWS_READ_AT_ONCE)) found.push(...(await Promise.all(some.map(readFlow))).flat());
  return found;
}

/** The times are those of its members. Programs draw on it too, and while their calls wait, its end is not known. */
function sharedLimitLine({ name, status }: SharedLimitData, limiters: LimiterLine[]): SharedLimitLine {
  const members = limiters.filter(({ shared_limit, waiting }) => shared_limit === name && waiting > 0);
  const areAllKnown = status.members.filter(({ waiting }) => waiting > 0).length <= members.length;
  const starts = members.flatMap(({ next_release_at }) => next_release_at ?? []).sort();
  const ends = members.flatMap(({ drains_at }) => drains_at ?? []).sort();
  const wantsSlot =
    !areAllKnown || members.some(({ waiting_for }) => waiting_for === 'shared_limit' || waiting_for === 'gap');
  const cause = status.paused ? 'paused' : status.held_until ? 'hold' : wantsSlot ? 'slot' : 'limiter';
  return {
    id: sharedLimitId(name),
    name,
    ...status,
    waiting_for: status.waiting > 0 ? cause : null,
    next_release_at: areAllKnown ? (starts[0] ?? null) : status.next_slot_at,
    drains_at: (areAllKnown && ends.length === members.length && ends.at(-1)) || null,
  };
}

export async function readStatus({ isServerRunning, flows, sharedLimits }: Namespace): Promise<Status> {
  const workflows = await readFlows(flows.filter(({ kind }) => kind === 'workflow'));
  const runs = await readFlows(flows.filter(({ kind }) => kind === 'run'));
  // Nothing releases the rows of a workflow while no server runs, so the gate's times would not come true.
  for (const limiter of isServerRunning ? [] : workflows.flatMap(({ limiters }) => limiters)) {
    limiter.next_release_at = limiter.drains_at = null;
  }
  const limiters = [...workflows, ...runs].flatMap((flow) => flow.limiters);
  const shared_limits = (await sharedLimits.list()).map((limit) => sharedLimitLine(limit, limiters));
  return { server_running: isServerRunning, workflows, runs, shared_limits };
}
