import { join } from 'node:path';
import type { Program } from '../plugin/action';

const lua = (name: string) => join(__dirname, 'lua', `${name}.lua`);

/**
 * Brings one area from format 1 to format 2, a short script at a time. How far it has come is kept in Redis, so any
 * process can go on with it, and several can at once. See lua/migration.lua.
 */
export class Migration {
  /** Set while this process is running the steps. */
  underWay?: Promise<void>;
  private readonly files = new Set<string>();

  constructor(private readonly program: (files: string[]) => Program) {}

  add(files: string[]): void {
    for (const file of files) this.files.add(file);
  }

  /** Resolves when no step is left. Callers share one run; after a failure, the next caller starts another. */
  finish(): Promise<void> {
    return (this.underWay ??= this.runSteps().finally(() => (this.underWay = undefined)));
  }

  private async runSteps(): Promise<void> {
    const call = this.program([lua('migration'), ...this.files, lua('jobs-from-format-1')]);
    for (let isDone = false; !isDone;) isDone = await call<boolean>('migration.advance');
  }
}
