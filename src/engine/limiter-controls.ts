import type { GateStatus } from '../gate/gate';
import { tokensOf } from '../http/tokens/tokens';
import type { Context } from './context';
import { readReleases } from './releases';
import type { ReleasesView } from './views';

/** The controls of a limiter step. */
export class LimiterControls {
  constructor(private readonly context: Context) {}

  status(workflowId: string, stepId: string): Promise<GateStatus> {
    return this.control(workflowId, stepId);
  }

  pause(workflowId: string, stepId: string): Promise<GateStatus> {
    return this.control(workflowId, stepId, true);
  }

  resume(workflowId: string, stepId: string, { keepsHolds = false } = {}): Promise<GateStatus> {
    return this.control(workflowId, stepId, false, keepsHolds);
  }

  async releases(workflowId: string, stepId: string): Promise<ReleasesView> {
    const chain = await this.context.chain(workflowId);
    // Refuses a step that is no limiter.
    this.context.gateOf(chain.step(stepId));
    return readReleases(this.context, chain, stepId);
  }

  private async control(
    workflowId: string,
    stepId: string,
    paused?: boolean,
    keepsHolds?: boolean,
  ): Promise<GateStatus> {
    const chain = await this.context.chain(workflowId);
    const gate = this.context.gateOf(chain.step(stepId));
    if (paused === false) await tokensOf(this.context.store).forgetRefusals();
    if (paused !== undefined) await gate.setPaused(chain.keyOf(stepId), paused, keepsHolds);
    return gate.status(chain.keyOf(stepId));
  }
}
