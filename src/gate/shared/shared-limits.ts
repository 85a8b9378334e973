/** The stored shared limits of a namespace. It checks no settings: `readSettings` does. */
import { randomBytes } from 'node:crypto';
import type { Cost } from '../../plugin/action';
import { RowgateError, show } from '../../plugin/errors';
import { isoTime, type Values } from '../../plugin/values';
import { asList, type Program, type Store } from '../../store/store';
import { newToken } from '../../store/token';
import { SHARED_FILES } from '../lua-files';
import { listOfNames, unitsStatedBy, type WaitingMember } from './changes';
import { compile, midnightsOf, ruleId } from './rules';
import { isForEachKey, windowMsOf, type SharedLimitSettings } from './settings';
import type { MemberView, SharedLimitStatus, SharedLimitView } from './types';
import { isSameUpstream } from './upstream';

export interface Saved {
  settings: SharedLimitSettings;
  /** What a workflow file or a program last declared. */
  declared?: Values;
}

export type LimitRecord = Saved & { proxyToken?: string };

interface StatusReply {
  now: number;
  stored: string;
  isPaused?: true;
  holdUntil?: number;
  heldReason?: string;
  nextSlotAt?: number;
  share: number;
  /** By the id of each rule for all. */
  used: Record<string, number>;
  members: MemberView[];
  /** The units whose cost the latest replies have not stated, and those of which one has stated too much. */
  unreadable: string[];
  overstated: string[];
}

const noSuchLimit = (name: string) => new RowgateError('not_found', `There is no shared limit ${show(name)}.`);
const round = (number: number) => Math.round(number * 1000) / 1000;

export class SharedLimits {
  private readonly call: Program;

  constructor(private readonly store: Store) {
    this.call = store.program(SHARED_FILES);
  }

  async names(): Promise<string[]> {
    return asList(await this.call<string[]>('shared.names')).sort();
  }

  async get(name: string): Promise<SharedLimitView> {
    const view = await this.find(name);
    if (!view) throw noSuchLimit(name);
    return view;
  }

  /** Unlike the status, the settings can be read from a limit that has yet to be migrated. */
  async settingsOf(name: string): Promise<SharedLimitSettings> {
    const { stored } = await this.call<{ stored?: string }>('shared.read', { name });
    if (stored === undefined) throw noSuchLimit(name);
    return (JSON.parse(stored) as LimitRecord).settings;
  }

  async list(): Promise<SharedLimitView[]> {
    const views = await Promise.all((await this.names()).map((name) => this.find(name)));
    return views.filter((view) => view !== undefined);
  }

  /** Stores what `change` gives, unless that is undefined. It runs again if someone else saved first. */
  async save(
    name: string,
    change: (saved: Saved | undefined) => Promise<Saved | undefined> | Saved | undefined,
  ): Promise<void> {
    for (;;) {
      const { rev = '', stored } = await this.call<{ rev?: string; stored?: string }>('shared.read', { name });
      const old = stored === undefined ? undefined : (JSON.parse(stored) as LimitRecord);
      const saved = await change(old && { settings: old.settings, declared: old.declared });
      if (!saved) return;
      const { settings, declared } = saved;
      const keepsToken = isSameUpstream(settings.upstream, old?.settings.upstream);
      const proxyToken = keepsToken ? old?.proxyToken : settings.upstream && randomBytes(24).toString('base64url');
      const now = await this.store.now();
      const zones = settings.rules.flatMap(({ timezone }) => timezone ?? []);
      const { limit, plans } = compile(settings);
      const isSaved = await this.call<boolean>('shared.save', {
        name,
        ifRev: rev,
        stored: JSON.stringify({ settings, declared, proxyToken }),
        limit: { ...limit, uid: newToken() },
        plans,
        midnights: Object.fromEntries(zones.map((zone) => [zone, JSON.stringify(midnightsOf(zone, now))])),
      });
      if (isSaved) return this.prolongKeys(name, old?.settings, settings);
    }
  }

  /** A key's account expires with its windows. If an edit has lengthened one, what each key has used must outlast that. */
  private async prolongKeys(name: string, before: SharedLimitSettings | undefined, after: SharedLimitSettings) {
    const longestMs = (settings: SharedLimitSettings) =>
      Math.max(0, ...settings.rules.filter((rule) => isForEachKey(settings, rule)).map(({ per }) => windowMsOf(per)));
    const [wasMs, forMs] = [before ? longestMs(before) : 0, longestMs(after)];
    if (wasMs === 0 || forMs <= wasMs) return;
    let cursor = '0';
    do cursor = await this.call<string>('shared.prolong', { name, cursor, forMs });
    while (cursor !== '0');
  }

  async setPaused(name: string, paused: boolean): Promise<void> {
    if (!(await this.call<boolean>('shared.pause', { name, paused }))) throw noSuchLimit(name);
  }

  async remove(name: string): Promise<void> {
    const reply = await this.call<string[] | false>('shared.remove', { name });
    if (!reply) throw noSuchLimit(name);
    const names = asList(reply);
    if (names.length === 0) return;
    const advice = 'Give each another shared limit or a rate of its own first.';
    throw new RowgateError('conflict', `The shared limit ${show(name)} is named by ${listOfNames(names)}. ${advice}`);
  }

  /** Whether the limit is missing though nobody has removed it, as when Redis has come back empty. */
  async isLost(name: string): Promise<boolean> {
    const { rev, wasRemoved } = await this.call<{ rev?: string; wasRemoved?: true }>('shared.read', { name });
    return rev === undefined && !wasRemoved;
  }

  async waitingMembers(name: string): Promise<WaitingMember[]> {
    const members = await this.call<{ name: string; inputs?: string; costs: Cost[] }[]>('shared.waiting', { name });
    return asList(members).map(({ name, inputs, costs }) => ({
      name,
      units: unitsStatedBy({ inputs, costs: asList(costs) }),
    }));
  }

  private async find(name: string): Promise<SharedLimitView | undefined> {
    const reply = await this.call<StatusReply | false>('shared.status', { name });
    if (!reply) return undefined;
    const { settings, proxyToken } = JSON.parse(reply.stored) as LimitRecord;
    return { name, settings, status: statusOf(reply, settings), proxyToken };
  }
}

function describeMember({ name, waiting, area, id = '' }: MemberView): SharedLimitStatus['members'][number] {
  if (area !== 'workflows') return { name, waiting };
  const [workflow_id, action_instance_id] = id.split(':');
  return { name, waiting, workflow_id, action_instance_id };
}

function statusOf(reply: StatusReply, settings: SharedLimitSettings): SharedLimitStatus {
  const { now, holdUntil = 0, nextSlotAt = 0, isPaused = false } = reply;
  const members = asList(reply.members).sort((a, b) => a.name.localeCompare(b.name));
  const pathsOf = (unit: string) =>
    [settings.rules.find((rule) => rule.of === unit && rule.read_from)?.read_from].flat().join(' and ');
  const warning = [
    ...asList(reply.unreadable).map(
      (unit) =>
        `The latest replies had nothing at ${pathsOf(unit)}, so their ${unit} were not counted. Check read_from.`,
    ),
    ...asList(reply.overstated).map(
      (unit) =>
        `A reply had more at ${pathsOf(unit)} than a rule ever allows of ${unit}, and counted as that rule's max. ` +
        'Check read_from. A resume takes it back.',
    ),
  ].join(' ');
  const used = settings.rules.map((rule) => (rule.per_key ? null : round(reply.used[ruleId(rule)] ?? 0)));
  return {
    waiting: members.reduce((sum, { waiting }) => sum + waiting, 0),
    in_flight: members.reduce((sum, { flying }) => sum + flying, 0),
    paused: isPaused,
    held_until: holdUntil > now ? isoTime(holdUntil) : null,
    held_reason: (holdUntil > now && reply.heldReason) || null,
    next_slot_at: nextSlotAt > now && !isPaused ? isoTime(nextSlotAt) : null,
    learned_share: round(reply.share),
    used: settings.per_key ? null : used,
    members: members.map(describeMember),
    ...(warning && { warning }),
  };
}
