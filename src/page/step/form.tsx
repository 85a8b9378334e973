import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { ApiError, isConflict, type Problem } from '../api';
import { SharedLimitPicker } from '../shared-limits/picker';
import { ChangedElsewhere } from '../ui/changed-elsewhere';
import { ErrorNotice, Notice } from '../ui/notice';
import { type Step, useWorkflow, useWorkflowTask } from '../workflow/context';
import { Batches, isAboutBatches } from './batches';
import { type Draft, isSet, type Pair, toBody, withoutBlankLines } from './draft';
import { changedSince, type Entry, isAboutPolling, isOffered, isUpFront, listEntries } from './entries';
import { Field, isWide, type Remark } from './field';
import { inFormWords } from './messages';

/** The fields about polling are short, but stay under the reply rules that they belong to. */
const comesLate = (entry: Entry): number => Number(isWide(entry.input) || isAboutPolling(entry));
const shortFirst = (a: Entry, b: Entry): number => comesLate(a) - comesLate(b);

/** A limiter that leaves its shared limit may never have had a rate of its own. */
function missingRate(step: Step, draft: Draft): Problem[] {
  const { shared_limit, requests } = { ...step.inputs, ...draft.inputs };
  if (!step.inputs.shared_limit || shared_limit || requests) return [];
  const message = 'Type how many rows may go. With no shared limit, this step needs a rate of its own.';
  return [{ field: 'requests', code: 'invalid_value', message }];
}

/** Nothing is saved while typing: a half-typed rate would apply to waiting rows at once. */
export function StepForm({ step }: { step: Step }) {
  const { api, apply, drafts, setDraft } = useWorkflow();
  const id = step.action_instance_id;
  const draft = drafts[id];
  const task = useWorkflowTask();
  const [remarks, setRemarks] = useState<Remark[]>([]);
  const [saved, setSaved] = useState(false);
  const form = useRef<HTMLFormElement>(null);
  const saveButton = useRef<HTMLButtonElement>(null);

  // No conditions at all is a setting too, so a new filter can be saved as it is.
  const unset = step.action.inputs.filter(
    ({ name, type }) => type === 'conditions' && step.missing_inputs.includes(name),
  );
  const untouched: Draft = { base: step, inputs: Object.fromEntries(unset.map(({ name }) => [name, []])) };
  const toSave = draft ?? (unset.length > 0 ? untouched : undefined);
  const isOutdated = draft && !task.busy && draft.base.revision !== step.revision;

  const entries = listEntries(step, draft).filter(isOffered);
  const ofBatches = entries.filter(isAboutBatches);
  const others = entries.filter((entry) => !isAboutBatches(entry));
  const folded = others.filter((entry) => !isUpFront(entry, entries)).sort(shortFirst);
  const [unfolded, setUnfolded] = useState(folded.some(({ input, value }) => isSet(value) && value !== input.default));

  function report(tone: Remark['tone'], problems: Problem[]): void {
    setRemarks(problems.map((problem) => ({ ...problem, tone })));
    if (folded.some(({ input }) => problems.some(({ field }) => field === input.name))) setUnfolded(true);
  }

  useLayoutEffect(() => {
    if (task.busy) form.current!.querySelector('[role=alert]')?.scrollIntoView({ block: 'center' });
  }, [remarks]);

  async function save(typed: Draft): Promise<void> {
    const sent = withoutBlankLines(typed, step.action.inputs);
    setDraft(id, () => sent);
    const { body, problems } = toBody(sent, step.action.inputs);
    problems.push(...missingRate(step, sent));
    if (problems.length > 0) return report('error', problems);
    try {
      const { data: base, warnings = [] } = await apply(api.configure(id, body));
      report('warning', warnings);
      // What was typed while the answer was on its way is still unsaved.
      setDraft(id, (current) => (current === sent ? undefined : current && { ...current, base }));
      setSaved(true);
    } catch (error) {
      // The form says so itself when the step has been changed elsewhere.
      if (isConflict(error) && (await apply(api.step(id))).revision !== sent.base.revision) return;
      if (!(error instanceof ApiError) || error.errors.length === 0) throw error;
      report('error', error.errors);
    }
  }

  function submit(event: Event): void {
    event.preventDefault();
    if (toSave) task.start(() => save(toSave));
  }

  function discard(): void {
    setDraft(id, () => undefined);
    setRemarks([]);
    setSaved(false);
    saveButton.current!.focus();
  }

  function saveOver(mine: Draft): void {
    saveButton.current!.focus();
    task.start(() => save({ ...mine, base: step }));
  }

  function change({ input, write }: Entry, value: unknown): void {
    setDraft(id, (current) => write(current ?? untouched, value));
    // A remark under another field may be about this one too, as a rate that is too high is about its period.
    setRemarks((all) =>
      all.filter(
        ({ field, message }) =>
          field !== input.name &&
          !message.split(/\W/).includes(input.name) &&
          !(input.name === 'shared_limit' && field === 'requests'),
      ),
    );
  }

  function draw(entry: Entry) {
    const { input, value } = entry;
    const props = {
      step,
      input,
      value,
      remarks: remarks.filter(({ field }) => field === input.name),
      onChange: (value: unknown) => change(entry, value),
    };
    if (input.name !== 'shared_limit') return <Field key={input.name} {...props} />;
    const costs = entries.find((entry) => entry.input.name === 'cost')?.value as Pair[] | undefined;
    return <SharedLimitPicker key={input.name} {...props} costs={costs ?? []} />;
  }
  const homeless = remarks.filter(({ field }) => !entries.some(({ input }) => input.name === field));
  const refused = remarks.some(({ tone }) => tone === 'error');

  return (
    <form class="card step-form" ref={form} aria-label={`${step.title} settings`} onSubmit={submit}>
      <div class="fields">
        {others.filter((entry) => isUpFront(entry, entries)).map(draw)}
        {ofBatches.length > 0 && <Batches step={step} entries={entries} draw={draw} onChange={change} />}
      </div>
      {folded.length > 0 && (
        <details open={unfolded} onToggle={(event) => setUnfolded(event.currentTarget.open)}>
          <summary>More options</summary>
          <div class="fields">{folded.map(draw)}</div>
        </details>
      )}
      <footer class="stack">
        {homeless.map(({ tone, message }) => (
          <Notice tone={tone}>{inFormWords(message, step.action.inputs)}</Notice>
        ))}
        <ErrorNotice error={task.error} />
        {isOutdated && (
          <ChangedElsewhere
            what="step"
            labels={changedSince(step, draft)}
            keepTheirs={discard}
            saveMine={() => saveOver(draft)}
          >
            Saving yours replaces only the fields that you edited.
          </ChangedElsewhere>
        )}
        <div class="line">
          {/* A button that is really disabled would lose the focus. */}
          <button ref={saveButton} class="primary" aria-disabled={!toSave}>
            Save
          </button>
          {draft && (
            <button type="button" class="quiet" onClick={discard}>
              Discard
            </button>
          )}
          <span class={refused ? 'push error' : 'push muted'} role="status">
            {refused || isOutdated ? 'Not saved' : draft ? 'Unsaved changes' : saved && 'Saved'}
          </span>
        </div>
      </footer>
    </form>
  );
}
