/** The stored shared limits of a namespace. It checks no settings: `readSettings` does. */
import { randomBytes } from 'node:crypto';
import { RowgateError, show } from '../../plugin/errors';
import { isoTime, type Values } from '../../plugin/values';
import { asList, type Program, type Store } from '../../store/store';
import { newToken } from '../../store/token';
import { SHARED_FILES } from '../lua-files';
import { compile, midnightsOf, ruleId } from './rules';
import type { SharedLimitSettings } from './settings';
import type { AccountView, MemberView, SharedLimitStatus, SharedLimitView } from './types';

const NAMES_IN_MESSAGE = 20;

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
  account: AccountView;
  members: MemberView[];
  /** The units whose cost no reply has stated. */
  unreadable: string[];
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

  async list(): Promise<SharedLimitView[]> {
    const views = await Promise.all((await this.names()).map((name) => this.find(name)));
    return views.filter((view) => view !== undefined);
  }

  /** Stores what `change` gives, unless that is undefined. It runs again if someone else saved first. */
  async save(name: string, change: (saved: Saved | undefined) => Saved | undefined): Promise<void> {
    for (;;) {
      const { rev = '', stored } = await this.call<{ rev?: string; stored?: string }>('shared.read', { name });
      const old = stored === undefined ? undefined : (JSON.parse(stored) as LimitRecord);
      const saved = change(old && { settings: old.settings, declared: old.declared });
      if (!saved) return;
      const { settings, declared } = saved;
      const keepsToken = settings.upstream === old?.settings.upstream;
      const proxyToken = keepsToken ? old?.proxyToken : settings.upstream && randomBytes(24).toString('base64url');
      const now = await this.store.now();
      const zones = settings.rules.flatMap(({ timezone }) => timezone ?? []);
      const isSaved = await this.call<boolean>('shared.save', {
        name,
        ifRev: rev,
        stored: JSON.stringify({ settings, declared, proxyToken }),
        limit: { ...compile(settings), uid: newToken() },
        midnights: Object.fromEntries(zones.map((zone) => [zone, JSON.stringify(midnightsOf(zone, now))])),
      });
      if (isSaved) return;
    }
  }

  async setPaused(name: string, paused: boolean): Promise<void> {
    if (!(await this.call<boolean>('shared.pause', { name, paused }))) throw noSuchLimit(name);
  }

  async remove(name: string): Promise<void> {
    const reply = await this.call<string[] | false>('shared.remove', { name });
    if (!reply) throw noSuchLimit(name);
    const members = asList(reply).sort();
    if (members.length === 0) return;
    const others = members.length > NAMES_IN_MESSAGE ? ` and ${members.length - NAMES_IN_MESSAGE} more` : '';
    const names = members.slice(0, NAMES_IN_MESSAGE).map((member) => JSON.stringify(member));
    throw new RowgateError('conflict', `The shared limit ${show(name)} is named by ${names.join(', ')}${others}.`);
  }

  private async find(name: string): Promise<SharedLimitView | undefined> {
    const reply = await this.call<StatusReply | false>('shared.status', { name });
    if (!reply) return undefined;
    const { settings, proxyToken } = JSON.parse(reply.stored) as LimitRecord;
    return { name, settings, status: statusOf(reply, settings), proxyToken };
  }
}

function statusOf(reply: StatusReply, settings: SharedLimitSettings): SharedLimitStatus {
  const { now, account, holdUntil = 0 } = reply;
  const members = asList(reply.members).sort((a, b) => a.name.localeCompare(b.name));
  const paths = asList(reply.unreadable).map((unit) => settings.rules.find((r) => r.of === unit && r.read_from));
  const warning = paths
    .map((rule) => `No reply has had ${rule?.read_from}, so ${rule?.of} are not being counted. Check read_from.`)
    .join(' ');
  return {
    waiting: members.reduce((sum, { waiting }) => sum + waiting, 0),
    in_flight: members.reduce((sum, { flying }) => sum + flying, 0),
    paused: reply.isPaused ?? false,
    held_until: holdUntil > now ? isoTime(holdUntil) : null,
    learned_share: round(account.share),
    used: settings.per_key ? null : settings.rules.map((rule) => round(account.used[ruleId(rule)] ?? 0)),
    members: members.map(({ name, waiting }) => ({ name, waiting })),
    ...(warning && { warning }),
  };
}
