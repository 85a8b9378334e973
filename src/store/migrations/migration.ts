import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Program } from '../../plugin/action';

/** Whose data a migration brings up to date: the store's own area, or the shared limits of its namespace. */
export type Subject = 'area' | 'shared';

/**
 * Brings stored data from any released format to the present one, a short script at a time. How far it has come is
 * kept in Redis, so any process can go on with it, and several can at once. See migration.lua.
 */
export class Migration {
  /** Set while this process is running the steps. */
  underWay?: Promise<void>;

  constructor(private readonly program: (files: string[], subject: Subject) => Program) {}

  /** Callers share one run, so one that wanted another subject must ask again. So must the next after a failure. */
  finish(subject: Subject): Promise<void> {
    return (this.underWay ??= this.runSteps(subject).finally(() => (this.underWay = undefined)));
  }

  /** The Lua files of the folders `to-2`, `to-3` and so on, in the order of their names. Nothing else lists them. */
  stepFiles(): string[] {
    const inOrder = (names: string[]) => names.sort(new Intl.Collator('en', { numeric: true }).compare);
    return inOrder(readdirSync(__dirname))
      .filter((folder) => folder.startsWith('to-'))
      .flatMap((folder) => inOrder(readdirSync(join(__dirname, folder))).map((file) => join(__dirname, folder, file)))
      .filter((file) => file.endsWith('.lua'));
  }

  private async runSteps(subject: Subject): Promise<void> {
    const call = this.program([join(__dirname, 'migration.lua'), ...this.stepFiles()], subject);
    for (;;) {
      const state = await call<'done' | 'more' | 'shared first'>('migration.advance');
      if (state === 'done') return;
      if (state === 'shared first') await this.runSteps('shared');
    }
  }
}
