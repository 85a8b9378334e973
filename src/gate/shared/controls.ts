import { problemsOf, refuseIfAny, type Problem } from '../../plugin/errors';
import { refuseIfChanged, revisionOf } from '../../plugin/revision';
import type { Store } from '../../store/store';
import { newCounts, newUnitsToState, refuseIfUnstated } from './changes';
import { applyDeclaration, describeDifferences, type Declaration } from './declare';
import { checkLimitName, readSettings, type SharedLimitSettings } from './settings';
import { SharedLimits } from './shared-limits';
import type { SharedLimitView } from './types';

/** A shared limit as users see it. */
export type SharedLimitData = Omit<SharedLimitView, 'proxyToken'> & { proxy_url?: string };

/** The answer to a save. */
export type SavedLimitData = SharedLimitData & { warnings?: Problem[] };

/** What the routes, the library and `rowgate run` do to the shared limits of a namespace, with their input checked. */
export class SharedLimitControls {
  private readonly stored: SharedLimits;

  /** Only a server knows the URL under which it proxies, so only with `proxyBase` does a limit show its token. */
  constructor(
    private readonly store: Store,
    private readonly proxyBase?: string,
  ) {
    this.stored = new SharedLimits(store);
  }

  proxiedAt(proxyBase: string): SharedLimitControls {
    return new SharedLimitControls(this.store, proxyBase);
  }

  names(): Promise<string[]> {
    return this.stored.names();
  }

  async list(): Promise<SharedLimitData[]> {
    return (await this.stored.list()).map((view) => this.dataOf(view));
  }

  async get(name: string): Promise<SharedLimitData> {
    return this.dataOf(await this.stored.get(name));
  }

  settingsOf(name: string): Promise<SharedLimitSettings> {
    return this.stored.settingsOf(name);
  }

  /** Creates the limit, or replaces its settings. */
  async configure(name: string, sent: unknown, revision?: string): Promise<SavedLimitData> {
    refuseIfAny([...checkLimitName(name), ...problemsOf(() => readSettings(sent))]);
    const settings = readSettings(sent);
    let warnings: Problem[] = [];
    await this.stored.save(name, async (stored) => {
      refuseIfChanged(`The shared limit ${name}`, revisionOf(stored?.settings), revision);
      await this.refuseIfRowsWouldFail(name, stored?.settings, settings);
      warnings = stored ? newCounts(stored.settings, settings) : [];
      return { declared: stored?.declared, settings };
    });
    return { ...(await this.get(name)), ...(warnings.length > 0 && { warnings }) };
  }

  isLost(name: string): Promise<boolean> {
    return this.stored.isLost(name);
  }

  /** Gives the settings that apply, and how they differ from the declaration. A dry run stores nothing. */
  async declare(name: string, declaration: Declaration, { isDryRun = false } = {}) {
    let settings!: SharedLimitData['settings'];
    await this.stored.save(name, async (stored) => {
      const changed = applyDeclaration(stored, declaration);
      settings = (changed ?? stored!).settings;
      if (isDryRun) return undefined;
      await this.refuseIfRowsWouldFail(name, stored?.settings, settings);
      return changed;
    });
    return { settings, differences: describeDifferences(name, settings, declaration) };
  }

  /** Creates the limit if there is none of this name. Otherwise changes nothing, and gives the settings that it has. */
  async declareIfNew(name: string, declaration: Declaration): Promise<SharedLimitSettings | undefined> {
    let existing: SharedLimitSettings | undefined;
    await this.stored.save(name, (stored) => {
      existing = stored?.settings;
      return stored ? undefined : applyDeclaration(undefined, declaration);
    });
    return existing;
  }

  async setPaused(name: string, paused: boolean): Promise<SharedLimitData> {
    await this.stored.setPaused(name, paused);
    return this.get(name);
  }

  /** Gives the limit as it was. */
  async remove(name: string): Promise<SharedLimitData> {
    const data = await this.get(name);
    await this.stored.remove(name);
    return data;
  }

  private async refuseIfRowsWouldFail(
    name: string,
    before: SharedLimitSettings | undefined,
    after: SharedLimitSettings,
  ) {
    const units = before ? newUnitsToState(before, after) : [];
    if (units.length > 0) refuseIfUnstated(units, await this.stored.waitingMembers(name));
  }

  private dataOf({ name, settings, status, proxyToken }: SharedLimitView): SharedLimitData {
    const proxy_url = this.proxyBase && proxyToken && `${this.proxyBase}${name}/${proxyToken}`;
    return { name, settings, status, ...(proxy_url && { proxy_url }) };
  }
}
