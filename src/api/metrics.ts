/** `GET /metrics`, in Prometheus's text format. */
import type { FastifyInstance } from 'fastify';
import { Counter, Gauge, Registry } from 'prom-client';
import type { Engine } from '../engine/engine';
import { requireKey } from './api';

const STEP = ['workflow', 'workflow_id', 'step'];

export function mountMetrics(app: FastifyInstance, engine: Engine, apiKey: string): void {
  const schema = { operationId: 'getMetrics', summary: 'Metrics for Prometheus', security: [{ apiKey: [] }] };
  app.get('/metrics', { schema, onRequest: requireKey(apiKey) }, async (_, reply) => {
    // A registry for each scrape, so that the series of a deleted workflow go with it.
    const registry = new Registry();
    await Promise.all([addSteps(registry, engine), addSharedLimits(registry, engine)]);
    return reply.type(registry.contentType).send(await registry.metrics());
  });
}

function makers(registry: Registry, labels: string[]) {
  const options = (name: string, help: string, more: string[]) => ({
    name: `rowgate_${name}`,
    help,
    labelNames: [...labels, ...more],
    registers: [registry],
  });
  return {
    gauge: (name: string, help: string, ...more: string[]) => new Gauge(options(name, help, more)),
    counter: (name: string, help: string, ...more: string[]) => new Counter(options(name, help, more)),
  };
}

async function addSteps(registry: Registry, engine: Engine): Promise<void> {
  const { gauge, counter } = makers(registry, STEP);
  const released = counter('released_total', 'Rows that the limiter has released.');
  const waiting = gauge('waiting', 'Rows that wait at the limiter.');
  const inFlight = gauge('in_flight', 'Released rows whose next step is still running.');
  const oldestWait = gauge('oldest_wait_seconds', 'How long the first waiting row has waited.');
  const paused = gauge('paused', '1 while the limiter is paused, or every lane that has rows is.');
  const pausedLanes = gauge('paused_lanes', 'Lanes of keys that have paused themselves.');
  const calls = counter('calls_total', 'Calls that this process has made.', 'verdict');
  const batchRows = counter('batch_rows_total', 'Rows in the batches that this process has sent.', 'result');
  const dropped = counter('dropped_total', 'Rows whose chain a throttle or a filter has ended in this process.');

  for await (const { workflow, step, limiter, makesCall, ...tally } of engine.readings()) {
    const labels = { workflow: workflow.name, workflow_id: workflow.id, step };
    if (limiter) {
      released.inc(labels, limiter.released);
      waiting.set(labels, limiter.waiting);
      inFlight.set(labels, limiter.inFlight);
      oldestWait.set(labels, limiter.oldestWaitMs / 1000);
      paused.set(labels, Number(limiter.isPaused));
      pausedLanes.set(labels, limiter.pausedLanes);
    } else if (makesCall) {
      for (const [verdict, count] of Object.entries(tally.calls)) calls.inc({ ...labels, verdict }, count);
      for (const [result, count] of Object.entries(tally.batchRows ?? {})) batchRows.inc({ ...labels, result }, count);
    } else {
      dropped.inc(labels, tally.dropped);
    }
  }
}

async function addSharedLimits(registry: Registry, engine: Engine): Promise<void> {
  const { gauge } = makers(registry, ['shared_limit']);
  const used = gauge('shared_limit_used_ratio', "How much of a rule's max its window holds.", 'rule');
  const learned = gauge('shared_limit_learned_ratio', "The learnt pace, as a share of the rules' own.");
  const waiting = gauge('shared_limit_waiting', 'Rows and calls that wait, over all members.');
  const paused = gauge('shared_limit_paused', '1 while the shared limit is paused.');
  const held = gauge('shared_limit_held', '1 while the destination holds it, or one of its keys.');

  for (const { name, settings, status } of await engine.sharedLimits.list()) {
    const labels = { shared_limit: name };
    learned.set(labels, status.learned_share);
    waiting.set(labels, status.waiting);
    paused.set(labels, Number(status.paused));
    held.set(labels, Number(status.held_until !== null));
    status.used?.forEach((amount, index) => {
      if (amount === null) return;
      const { max, of = 'calls', per } = settings.rules[index]!;
      used.set({ ...labels, rule: `${max} ${of} per ${per}` }, amount / max);
    });
  }
}
