import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const scopes: Array<Array<() => unknown>> = [[]];

/** Runs `undo` when the current test ends (or the file, if called in `beforeAll`), last registered first. */
export function onCleanup(undo: () => unknown): void {
  scopes.at(-1)!.push(undo);
}

export function openScope(): void {
  scopes.push([]);
}

/** Every step runs even if one fails, so that a failing test leaves no process behind. */
export async function closeScope(): Promise<void> {
  const steps = scopes.at(-1)!;
  const failures: unknown[] = [];
  for (let undo = steps.pop(); undo; undo = steps.pop()) {
    try {
      await undo();
    } catch (error) {
      failures.push(error);
    }
  }
  if (scopes.length > 1) scopes.pop();
  if (failures.length > 0) throw failures[0];
}

/** An empty folder that is removed at cleanup. */
export function tempDir(): string {
  const folder = mkdtempSync(join(tmpdir(), 'rowgate-test-'));
  onCleanup(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}
