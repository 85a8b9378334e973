import { readFile, stat } from 'node:fs/promises';
import { MAX_WORKFLOW_FILE_BYTES } from '../../engine/views';
import { readWorkflow, type WorkflowSpec } from '../../engine/workflow-file/format';
import { RowgateError, toError } from '../../plugin/errors';
import { parseSettings } from '../../plugin/long-numbers';

export interface WorkflowFile extends WorkflowSpec {
  path: string;
}

/** One error for all the problems of a file, a line each. */
export function badFile(path: string, problems: string[]): RowgateError {
  const list = problems.length === 1 ? ` ${problems[0]}` : problems.map((problem) => `\n  ${problem}`).join('');
  return new RowgateError('invalid_file', `${path}:${list}`);
}

/** Says what the file system refused, without the system call's name. */
export function refusedByFileSystem(path: string, verb: 'read' | 'write', error: unknown): RowgateError {
  const cause = /^E[A-Z]+: ([^,]+)/.exec(toError(error).message)?.[1] ?? toError(error).message;
  return badFile(path, [`cannot ${verb} the file: ${cause}.`]);
}

export const unreadable = (path: string, error: unknown): RowgateError => refusedByFileSystem(path, 'read', error);

export async function readWorkflowFile(path: string): Promise<WorkflowFile> {
  const file = await readJson(path);
  try {
    return { ...readWorkflow(file, { needsSteps: true }), path };
  } catch (error) {
    if (!(error instanceof RowgateError && error.errors)) throw error;
    const messages = error.errors.map(({ message }) => message);
    throw badFile(path, messages);
  }
}

async function readJson(path: string): Promise<unknown> {
  const refuse = (problem: string) => badFile(path, [problem]);
  const fail = (error: unknown) => Promise.reject(unreadable(path, error));
  const hint = 'The workflow file comes first, then the rows file.';
  if ((await stat(path).catch(fail)).size > MAX_WORKFLOW_FILE_BYTES) {
    throw refuse(`a workflow file may have ${MAX_WORKFLOW_FILE_BYTES / 1024 ** 2} MiB at most. ${hint}`);
  }
  const bytes = await readFile(path).catch(fail);

  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw refuse('this is not UTF-8 text. Save the file as UTF-8.');
  }
  try {
    return parseSettings(text);
  } catch (error) {
    const { message } = toError(error);
    const position = /position (\d+)/.exec(message)?.[1];
    const where = position ? `Line ${text.slice(0, Number(position)).split('\n').length}: ` : '';
    const cause = message.replace(/( in JSON)? at position.*/, '').replace(/\s+/g, ' ');
    throw refuse(`${where}this is not valid JSON (${cause}).${/\.json$/i.test(path) ? '' : ` ${hint}`}`);
  }
}
