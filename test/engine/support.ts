import pino from 'pino';
import { Context } from '../../src/engine/context';
import { WorkflowFiles } from '../../src/engine/workflow-file/workflow-files';
import { Workflows } from '../../src/engine/workflows';
import { SharedLimitControls } from '../../src/gate/shared/controls';
import { ACTIONS } from '../../src/registry';
import { Store } from '../../src/store/store';
import { onCleanup } from '../support/cleanup';
import { freshStore } from '../support/redis';

/** A second way into a store. Its gates open connections when they wake a limiter, so they are closed at cleanup. */
export function contextOn(store: Store): Context {
  const context = new Context(store, ACTIONS, pino({ enabled: false }));
  onCleanup(() => Promise.all([...context.gates.values()].map((gate) => gate.close(0))));
  return context;
}

/** The engine's store with no worker on it, so that rows stay as a test writes them. */
export function idleContext() {
  const store = new Store(freshStore(), 'workflows');
  onCleanup(() => store.close());
  const context = contextOn(store);
  const workflows = new Workflows(context);
  const files = new WorkflowFiles(context, new SharedLimitControls(context.store));
  return { context, workflows, newSheet: async () => (await files.upload({ name: 'Test' })).workflow.workflow_id };
}
