import { linkTo } from '../routes';
import { isSafeToRepeat } from '../step/repeat-choice';
import { Notice } from '../ui/notice';
import { type Step, useWorkflow } from '../workflow/context';

/** What to do about a call that was sent, but got no clear answer. */
export function UnknownOutcome({ step }: { step: Step }) {
  const { workflow } = useWorkflow();
  return (
    <Notice tone="warning">
      <p>
        <strong>This call may have taken effect.</strong> Look in the destination’s own records for what this row would
        have made or changed. If it is not there, choose <strong>Retry this row</strong>.
      </p>
      {!isSafeToRepeat(step.inputs) && (
        <p>
          If a second call does no harm, or the API ignores one with the same Idempotency-Key, set{' '}
          <a href={linkTo(workflow.workflow_id, step.action_instance_id)}>Safe to repeat</a>, under the step’s More
          options, to Yes. Such calls are then tried again by themselves, three times in all.
        </p>
      )}
    </Notice>
  );
}
