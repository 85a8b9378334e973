import { join } from 'node:path';
import { digestOf } from '../../engine/adding/digest';
import type { Program } from '../../plugin/action';
import { Store, type Area, type StoreOptions } from '../../store/store';

/**
 * What a namespace remembers of a workflow's name. A run with `unique_by` stays in the area of its first file, and is
 * found through its name. So a run that was stored for that file is taken over where it is, with its day's count.
 */
export class RunName {
  readonly digest: string;
  private readonly store: Store;
  private readonly call: Program;

  constructor(options: StoreOptions, name: string) {
    this.digest = digestOf(name);
    this.store = new Store(options, 'run-names');
    this.call = this.store.program([join(__dirname, 'run-names.lua')]);
  }

  /** Undefined if no run has had the name. `area` is that of its run with `unique_by`. */
  async read(): Promise<{ area?: Area } | undefined> {
    const area = await this.call<Area | '' | false>('name.read', { name: this.digest });
    return area === false ? undefined : { area: area || undefined };
  }

  async note(area?: Area): Promise<void> {
    await this.call('name.note', { name: this.digest, area });
  }

  close(): void {
    this.store.close();
  }
}
