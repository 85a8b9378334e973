import type { Progress } from './progress';
import type { RowsFile } from './rows-file';
import type { Choice } from './run-name';
import type { RunOptions } from './run-options';
import type { Session } from './session';
import type { WorkflowFile } from './workflow-file';

export interface UniqueColumn {
  name: string;
  /** Of the file's values in that column: each once, in order. */
  digests: string[];
}

/** All that one `rowgate run` works with. */
export interface Job extends Session {
  workflow: WorkflowFile;
  rows: RowsFile;
  /** The column that `unique_by` names. */
  unique?: UniqueColumn;
  /** Set if there is a choice to note: see earlier-files.ts. */
  choice?: Choice;
  options: RunOptions;
  stdout: NodeJS.WriteStream;
  progress: Progress;
  signal: AbortSignal;
}
