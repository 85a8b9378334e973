import { readFile, stat } from 'node:fs/promises';
import { invalidValue, problemsOf, RowgateError, show, toError, type Problem } from '../../plugin/errors';
import { parseSettings } from '../../plugin/long-numbers';
import { isRecord, type Values } from '../../plugin/values';
import { checkLimitName } from '../../gate/shared/settings';
import { readDeclaration, type Declaration } from '../../gate/shared/declare';

const MAX_FILE_BYTES = 4 * 1024 * 1024;
const MAX_SHARED_LIMITS = 100;
const SHAPE = '{"name": "...", "steps": [{"action_id": "...", "inputs": {...}}]}';

export interface StepSpec {
  actionId: string;
  /** The body for Configure Action, which checks it. */
  body: Values;
}

export interface WorkflowFile {
  path: string;
  name: string;
  uniqueBy?: string;
  steps: StepSpec[];
  sharedLimits: Map<string, Declaration>;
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
  if (!isRecord(file)) throw badFile(path, [`this is not a workflow file. It must look like ${SHAPE}.`]);

  const { name, unique_by: uniqueBy, steps, shared_limits: limits = {}, ...others } = file;
  const problems: Problem[] = [];
  if (typeof name !== 'string' || name.trim() === '') problems.push(invalidValue('name', 'text', name));
  if (uniqueBy !== undefined && typeof uniqueBy !== 'string')
    problems.push(invalidValue('unique_by', "a column's name", uniqueBy));
  if (!Array.isArray(steps) || steps.length === 0) problems.push(invalidValue('steps', 'a list of steps', steps));

  const specs = (Array.isArray(steps) ? steps : []).flatMap((step: unknown, index): StepSpec[] => {
    const { action_id: actionId, ...body } = isRecord(step) ? step : ({} as Values);
    if (typeof actionId === 'string') return [{ actionId, body }];
    problems.push(invalidValue(`Step ${index + 1}`, 'an object with an action_id', step));
    return [];
  });

  const messages = [
    ...Object.keys(others).map(
      (key) => `${show(key)} is not a key of a workflow file. It takes name, steps, unique_by and shared_limits.`,
    ),
    ...problems.map((problem) => problem.message),
    ...checkSharedLimits(limits),
  ];
  if (messages.length > 0) throw badFile(path, messages);
  const sharedLimits = new Map(Object.entries(limits as Values).map(([key, sent]) => [key, readDeclaration(sent)]));
  return {
    path,
    name: (name as string).trim().normalize('NFC'),
    uniqueBy: uniqueBy as string | undefined,
    steps: specs,
    sharedLimits,
  };
}

function checkSharedLimits(limits: unknown): string[] {
  if (!isRecord(limits) || Object.keys(limits).length > MAX_SHARED_LIMITS) {
    const rule = `an object of at most ${MAX_SHARED_LIMITS} names, each with its settings`;
    return [invalidValue('shared_limits', rule, limits).message];
  }
  return Object.entries(limits).flatMap(([name, settings]) =>
    [...checkLimitName(name), ...problemsOf(() => readDeclaration(settings))].map(
      ({ message }) => `Shared limit ${show(name)}: ${message}`,
    ),
  );
}

async function readJson(path: string): Promise<unknown> {
  const refuse = (problem: string) => badFile(path, [problem]);
  const fail = (error: unknown) => Promise.reject(unreadable(path, error));
  const hint = 'The workflow file comes first, then the rows file.';
  if ((await stat(path).catch(fail)).size > MAX_FILE_BYTES) {
    throw refuse(`a workflow file may have ${MAX_FILE_BYTES / 1024 ** 2} MiB at most. ${hint}`);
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
