import { useEffect, useState } from 'preact/hooks';
import { count, countOf, moment } from '../format';
import { useTask } from '../hooks';
import { useLeaveGuard } from '../leaving';
import { Dialog } from '../ui/dialog';
import { Notice } from '../ui/notice';
import { useWorkflow } from '../workflow/context';
import { findColumn, isUnfinished } from './import-file';
import { LeftOut } from './import-lists';
import { ImportQuestion, needsAnswer, usualAnswer } from './import-question';
import {
  addToSheet,
  compareWithSheet,
  type Comparison,
  type ImportPlan,
  type ImportProgress,
  type KnownRowsChoice,
  planImport,
} from './import-rows';
import { ChooseSource, type Source } from './import-source';
import { describeImport } from './imports';
import { forbidDuplicates } from './no-duplicates';

/** An import has up to four stages: choosing the file, comparing it with the sheet, a question, and adding the rows. */
export function ImportDialog({ onClose }: { onClose: () => void }) {
  const open = useWorkflow();
  const { api, apply, columns, summary } = open;
  const task = useTask();
  const [source, setSource] = useState<Source>();
  const [plan, setPlan] = useState<ImportPlan>();
  const [compared, setCompared] = useState<number>();
  const [comparison, setComparison] = useState<Comparison>();
  const [answer, setAnswer] = useState<KnownRowsChoice>();
  const [progress, setProgress] = useState<ImportProgress>();
  const [hasBegun, setBegun] = useState(false);
  const { file, earlier } = source ?? {};
  useLeaveGuard(task.busy && hasBegun ? 'Only part of the file would be on the sheet.' : undefined);

  async function begin({ file, importId, uniqueName }: Source): Promise<void> {
    const present = await api.columns();
    const plan = planImport(file, importId, present, uniqueName);
    const column = findColumn(present, plan.madeUnique ?? '');
    if (!column) return setPlan(plan);
    // The sheet's rows can be found by a column only once it has no duplicates.
    await forbidDuplicates(open, column, () => setPlan(plan));
  }

  async function compareThenAdd(plan: ImportPlan): Promise<void> {
    if ((await api.summary()).total_count > 0) {
      const found = await compareWithSheet(api, plan, setCompared).finally(() => setCompared(undefined));
      if (needsAnswer(found)) {
        setAnswer(usualAnswer(found));
        return setComparison(found);
      }
    }
    setAnswer({});
    await apply(add(plan, {}));
  }

  async function add(plan: ImportPlan, choice: KnownRowsChoice): Promise<void> {
    setBegun(true);
    for await (const { counts, rejected, skipped } of addToSheet(api, plan, choice)) {
      setProgress((last) => ({
        counts,
        rejected: (last?.rejected ?? []).concat(rejected),
        skipped: (last?.skipped ?? []).concat(skipped),
      }));
    }
  }

  /** Takes the next stage, or the one that failed. */
  const goOn = () =>
    task.start(() => (!plan ? begin(source!) : answer ? apply(add(plan, answer)) : compareThenAdd(plan)));
  useEffect(() => {
    if (plan) goOn();
  }, [plan]);

  /** With no row added there is no import to undo, so the rule that was turned on for it is taken back here. */
  function close(): void {
    const column = !hasBegun && findColumn(columns, plan?.madeUnique ?? '');
    if (!column || task.error) return onClose();
    const { name, type, description } = column;
    task.start(() => apply(api.saveColumns([{ name, type, description, unique: false }])).then(onClose));
  }

  const counts = progress?.counts ?? (earlier && isUnfinished(earlier) ? earlier : undefined);
  const isDone = counts && !isUnfinished(counts) && !task.busy;
  const hasNothingToReport = isDone && counts.rows_added === counts.total_rows;
  useEffect(() => {
    if (hasNothingToReport) onClose();
  }, [hasNothingToReport]);

  const isAsking = comparison && !progress;
  const names = [...(file?.columnTypes.keys() ?? [])];
  const lacksUnique = columns.some((column) => column.unique && !names.some((name) => findColumn([column], name)));
  const left = countOf((file?.rows.length ?? 0) - (counts?.rows_received ?? 0), 'row');
  const again = earlier && !columns.some(({ unique }) => unique) ? ' again' : '';
  const verb = !file
    ? 'Add rows'
    : isAsking
      ? 'Import the file'
      : counts
        ? `Add the other ${left}`
        : `Add ${left}${again}`;

  return (
    <Dialog title="Import a file" wide busy={task.busy} onClose={close}>
      {!plan && <ChooseSource task={task} source={source} onChange={setSource} />}
      {!plan && earlier && (
        <Notice tone="warning">
          This file was imported {moment(earlier.created_at)}
          {counts ? `, but only up to row ${count(counts.rows_received)}.` : ' already.'}
        </Notice>
      )}
      {!plan && file && summary.total_count > 0 && (
        <p class="muted">
          The file is first compared with the {countOf(summary.total_count, 'row')} that the sheet has already.
        </p>
      )}
      {plan && !progress && <strong class="clip">{plan.file.name}</strong>}
      {compared !== undefined && (
        <>
          <p role="status">Comparing with the sheet…</p>
          <progress aria-label="Comparison" value={compared} max={file!.rows.length} />
        </>
      )}
      {isAsking && <ImportQuestion file={file!} comparison={comparison} answer={answer} onAnswer={setAnswer} />}
      {progress && <p role="status">{describeImport(progress.counts)}</p>}
      {progress && !isDone && (
        <progress aria-label="Import" value={progress.counts.rows_received} max={progress.counts.total_rows} />
      )}
      {progress && <LeftOut file={file!} progress={progress} />}
      {task.error && <Notice tone="error">{task.error.message.replace('with --encoding', 'under Encoding')}</Notice>}
      <footer class="line end">
        <small class="grow">Importing sends nothing. Rows wait until you run them.</small>
        {isDone ? (
          <button onClick={onClose}>Done</button>
        ) : (
          <button
            class="primary"
            disabled={!file || lacksUnique || (isAsking && !answer)}
            aria-disabled={task.busy}
            onClick={goOn}
          >
            {verb}
          </button>
        )}
      </footer>
    </Dialog>
  );
}
