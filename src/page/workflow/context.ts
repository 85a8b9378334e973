import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { ColumnView, NodeView, SheetSummary, WorkflowView } from '../../engine/views';
import { inputsReadBy } from '../../plugin/references';
import { stepTitle } from '../../plugin/step-title';
import { type Action, call, isNotFound, type LimiterStatus, type SheetApi } from '../api';
import { type Task, useTask } from '../hooks';
import type { Draft } from '../step/draft';
import type { Question } from '../ui/dialog';

export interface Step extends NodeView {
  action: Action;
  /** The display name, numbered where two steps share one. */
  title: string;
  limiter?: LimiterStatus;
}

/** What the server last said about a workflow, but for its rows. */
export interface Snapshot {
  workflow: WorkflowView & { keep_finished_days: number | null; intake_url: string | null };
  columns: ColumnView[];
  steps: Step[];
  summary: SheetSummary;
}

export interface OpenWorkflow extends Snapshot {
  api: SheetApi;
  catalogue: Action[];
  /** Unsaved edits by step id. They outlive a step's form, so looking at another screen loses nothing. */
  drafts: Record<string, Draft | undefined>;
  setDraft: (stepId: string, update: (draft: Draft | undefined) => Draft | undefined) => void;
  /** Awaits a change on the server, then brings the page up to date with it. */
  apply: <Result>(change: Promise<Result>) => Promise<Result>;
  /** Goes up with each change applied, for data that is loaded apart from the snapshot. */
  revision: number;
  /** The last refresh failed. */
  isStale: boolean;
  ask: (question: Question) => void;
}

export const WorkflowContext = createContext<OpenWorkflow | undefined>(undefined);
export const useWorkflow = (): OpenWorkflow => useContext(WorkflowContext)!;

/** A task whose failure is shown only until another change succeeds, a run starts or ends, or the server is back. */
export function useWorkflowTask(): Task {
  const { revision, isStale, summary } = useWorkflow();
  return useTask([revision, isStale, summary.rows.running > 0]);
}

/** The most rows on one slot of a limiter, if the step directly after it sends batches. */
export function useBatchSize(limiter: Step): number | undefined {
  const { steps } = useWorkflow();
  return Number(steps[steps.indexOf(limiter) + 1]?.inputs.batch_size) || undefined;
}

export const workflowPath = (workflowId: string): string => `/workflows/${encodeURIComponent(workflowId)}`;

/** A step can be removed between two calls. That must not look as if the workflow were gone. */
function unlessRemoved(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}

export async function loadSnapshot(workflowId: string, api: SheetApi, catalogue: Action[]): Promise<Snapshot> {
  const [workflow, columns, [, ...nodes], summary] = await Promise.all([
    call<Snapshot['workflow']>('GET', workflowPath(workflowId)),
    api.columns(),
    api.graph(),
    api.summary(),
  ]);
  const steps = nodes.map(async (node): Promise<Step> => {
    const action = catalogue.find(({ action_id }) => action_id === node.action_id)!;
    const title = stepTitle(node.action_instance_id, node.display_name, action.name);
    const limiter = action.is_limiter ? await api.limiter(node.action_instance_id).catch(unlessRemoved) : undefined;
    return { ...node, action, title, limiter };
  });
  return { workflow, columns, summary, steps: await Promise.all(steps) };
}

/** By their slugs. */
export const columnsReadBy = ({ inputs, run_if }: Step): string[] => inputsReadBy({ inputs, run_if });

export const missingLabels = ({ action, missing_inputs }: Step): string =>
  action.inputs
    .filter(({ name }) => missing_inputs.includes(name))
    .map(({ label }) => label)
    .join(' and ');

/** A step with a reference to nothing, or a value that is no longer allowed, counts as not set up, like one that lacks an input. */
export const hasFault = ({ problems }: Step): boolean =>
  problems.some(({ code }) => code === 'unresolved_reference' || code === 'invalid_value');

/** Why no row should start yet: it would fail, or go out under settings other than those on the screen. */
export function findObstacle({ steps, drafts }: OpenWorkflow): { text: string; step?: Step } | undefined {
  if (steps.length === 0) return { text: 'Add a step before you run any rows.' };
  for (const step of steps) {
    if (drafts[step.action_instance_id]) return { step, text: `${step.title} has unsaved changes.` };
    if (step.missing_inputs.length > 0) return { step, text: `${step.title} needs its ${missingLabels(step)}.` };
    if (hasFault(step)) return { step, text: `${step.title} is not set up, so no run can start.` };
  }
  return undefined;
}
