import { useMemo, useState } from 'preact/hooks';
import { type Action, isNotFound, sheetApi } from '../api';
import { LIVE_EVERY_MS, useLoad } from '../hooks';
import { useLeaveGuard } from '../leaving';
import { Sheet } from '../sheet/sheet';
import { StepEditor } from '../step/editor';
import { Confirm, type Question } from '../ui/dialog';
import { Pending, StaleNotice } from '../ui/notice';
import { Chain } from './chain';
import { loadSnapshot, type OpenWorkflow, WorkflowContext } from './context';

interface WorkflowProps {
  workflowId: string;
  stepId?: string;
  catalogue: Action[];
}

/** One workflow: its chain at the side, and either its sheet or one step's form. */
export function Workflow({ workflowId, stepId, catalogue }: WorkflowProps) {
  const api = useMemo(() => sheetApi(workflowId), [workflowId]);
  const { data, error, reload } = useLoad(() => loadSnapshot(workflowId, api, catalogue), [api], {
    everyMs: LIVE_EVERY_MS,
  });
  const [drafts, setDrafts] = useState<OpenWorkflow['drafts']>({});
  const [revision, setRevision] = useState(0);
  const [question, ask] = useState<Question>();

  const isGone = isNotFound(error);
  const unsaved = isGone ? undefined : data?.steps.find(({ action_instance_id }) => drafts[action_instance_id]);
  useLeaveGuard(unsaved && `The unsaved changes to ${unsaved.title} would be lost.`, workflowId);

  if (isGone) {
    return (
      <main class="empty">
        <h1>This workflow does not exist</h1>
        <p>It may have been deleted in another tab, or by someone else.</p>
      </main>
    );
  }
  if (!data) return <Pending error={error} retry={reload} />;

  const open: OpenWorkflow = {
    ...data,
    api,
    catalogue,
    drafts,
    revision,
    isStale: error !== undefined,
    ask,
    setDraft: (id, update) => setDrafts((all) => ({ ...all, [id]: update(all[id]) })),
    async apply(change) {
      const result = await change;
      await reload();
      setRevision((current) => current + 1);
      return result;
    },
  };
  const step = data.steps.find(({ action_instance_id }) => action_instance_id === stepId);
  return (
    <WorkflowContext.Provider value={open}>
      <div class="workflow">
        <Chain current={step} />
        <main class="stack">
          <StaleNotice error={error} />
          {step ? <StepEditor key={stepId} step={step} /> : <Sheet />}
        </main>
      </div>
      {/* An answer may lead to a further question, which must then stay open. */}
      {question && (
        <Confirm question={question} onClose={() => ask((last) => (last === question ? undefined : last))} />
      )}
    </WorkflowContext.Provider>
  );
}
