import { join } from 'node:path';
import { digestOf } from '../../engine/adding/digest';
import type { Program } from '../../plugin/action';
import { asList, Store, type Area, type StoreOptions } from '../../store/store';

/** Which of a file's rows its run takes. */
export type Choice = 'all' | 'only-new';

export interface KnownName {
  /** That of its run with `unique_by`. */
  area?: Area;
  /** The rows of its files have been noted. */
  hasFiles: boolean;
  /** What was chosen when the present file was first run. */
  choice?: Choice;
  /** Under `only-new`, the rows that it left out then: see earlier-files.ts. */
  leftOut?: string;
}

/**
 * What a namespace remembers of a workflow's name. A run with `unique_by` stays in the area of its first file, and is
 * found through its name. So a run that was stored for that file is taken over where it is, with its day's count.
 */
export class RunName {
  readonly digest: string;
  private readonly store: Store;
  private readonly call: Program;

  /** `file` is the area of the run of this name and the present rows file. */
  constructor(options: StoreOptions, name: string, file: Area) {
    this.digest = digestOf(name);
    this.store = new Store(options, 'run-names');
    const program = this.store.program([join(__dirname, 'run-names.lua')]);
    this.call = (operation, args) => program(operation, { name: this.digest, file, ...args });
  }

  /** Undefined if no run has had the name. */
  async read(): Promise<KnownName | undefined> {
    return (await this.call<KnownName | false>('name.read')) || undefined;
  }

  async note(area?: Area, choice?: Choice, leftOut?: string): Promise<void> {
    await this.call('name.note', { area, choice, leftOut });
  }

  /** `isSending`: the present file has sent these rows, or may yet. */
  async noteRows(digests: string[], isSending = true): Promise<void> {
    await this.call('name.noteRows', { digests, isSending });
  }

  /** The places in `digests` of the rows that another file has sent, or still has waiting. */
  async amongOtherFiles(digests: string[]): Promise<number[]> {
    return asList(await this.call<number[]>('name.amongOtherFiles', { digests }));
  }

  close(): void {
    this.store.close();
  }
}
