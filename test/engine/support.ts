import pino from 'pino';
import { Context } from '../../src/engine/context';
import { WorkflowFiles } from '../../src/engine/workflow-file/workflow-files';
import { Workflows } from '../../src/engine/workflows';
import { SharedLimitControls } from '../../src/gate/shared/controls';
import { ACTIONS } from '../../src/registry';
import { Store } from '../../src/store/store';
import { onCleanup } from '../support/cleanup';
import { freshStore } from '../support/redis';

/** The engine's store with no worker on it, so that rows stay as a test writes them. */
export function idleContext() {
  const store = new Store(freshStore(), 'workflows');
  onCleanup(() => store.close());
  const context = new Context(store, ACTIONS, pino({ enabled: false }));
  const workflows = new Workflows(context);
  const files = new WorkflowFiles(context, new SharedLimitControls(context.store));
  return { context, workflows, newSheet: async () => (await files.upload({ name: 'Test' })).workflow.workflow_id };
}
