import { useState } from 'preact/hooks';
import { goTo } from '../routes';
import { useSharedLimit } from '../shared-limits/api';
import { SharedLimitPreview } from '../shared-limits/in-workflow';
import { IconButton } from '../ui/icon';
import { NameDialog } from '../ui/name-dialog';
import { ErrorNotice, Notice } from '../ui/notice';
import { hasFault, type Step, useWorkflow, useWorkflowTask } from '../workflow/context';
import { StepForm } from './form';
import { RatePreview } from './rate-preview';
import { References, useReferences } from './reference-input';
import { RequestPreviewCard } from './request-preview';

/** A step's screen: its place in the chain, its form, and a preview of what the settings mean. */
export function StepEditor({ step }: { step: Step }) {
  const { workflow, steps, api, apply, ask, drafts, setDraft } = useWorkflow();
  const task = useWorkflowTask();
  const [isRenaming, setRenaming] = useState(false);
  const id = step.action_instance_id;
  const index = steps.indexOf(step);

  const shown = { ...step.inputs, ...drafts[id]?.inputs };
  const sharedLimit = shown.shared_limit as string | undefined;
  const shared = useSharedLimit(sharedLimit);

  const references = useReferences(steps.slice(0, index));

  const moveAfter = (earlier?: Step) =>
    task.start(() => apply(api.moveStep(id, earlier?.action_instance_id ?? 'input')));

  const remove = () =>
    ask({
      title: `Remove ${step.title}?`,
      consequence: 'Its settings and its column of results leave the sheet.',
      verb: 'Remove step',
      async act() {
        await apply(api.removeStep(id));
        setDraft(id, () => undefined);
        goTo(workflow.workflow_id);
      },
    });

  return (
    <>
      <header class="line heading">
        <h2 class="grow">{step.title}</h2>
        <IconButton icon="pencil" label="Rename step" onClick={() => setRenaming(true)} />
        <IconButton icon="up" label="Move up" disabled={index === 0} onClick={() => moveAfter(steps[index - 2])} />
        <IconButton
          icon="down"
          label="Move down"
          disabled={!steps[index + 1]}
          onClick={() => moveAfter(steps[index + 1])}
        />
        <IconButton icon="trash" label="Remove step" onClick={remove} />
        <p class="muted">{step.action.description}</p>
      </header>
      <ErrorNotice error={task.error} />
      {step.problems.map(({ message }) => (
        <Notice tone="warning">{message}</Notice>
      ))}
      {hasFault(step) && (
        <p class="muted">Until that is mended, no run can start, and rows that are under way wait at this step.</p>
      )}
      {isRenaming && (
        <NameDialog
          title="Rename the step"
          name={step.title}
          verb="Rename"
          save={(name) => apply(api.renameStep(id, name))}
          onClose={() => setRenaming(false)}
        />
      )}
      <div class="editor">
        <References.Provider value={references}>
          <StepForm step={step} />
        </References.Provider>
        {step.action.is_limiter && <RatePreview step={step} limit={shared.data} />}
        {sharedLimit && <SharedLimitPreview name={sharedLimit} loaded={shared} />}
        {step.action.has_preview && <RequestPreviewCard step={step} />}
      </div>
    </>
  );
}
