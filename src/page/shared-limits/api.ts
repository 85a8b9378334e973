import type { SharedLimitData } from '../../gate/shared/controls';
import type { SharedLimitSettings as Settings } from '../../gate/shared/settings';
import { call, send } from '../api';
import { LIVE_EVERY_MS, useLoad } from '../hooks';

export type { Settings };
export type SharedLimit = SharedLimitData & { revision: string };
export type Rule = Settings['rules'][number];

const pathOf = (name: string) => `/shared-limits/${encodeURIComponent(name)}`;

export const sharedLimitsApi = {
  list: () => call<SharedLimit[]>('GET', '/shared-limits'),
  get: (name: string) => call<SharedLimit>('GET', pathOf(name)),
  /** Check before making a new one: `save` would replace a limit of that name without a word. */
  exists: async (name: string): Promise<boolean> => (await sharedLimitsApi.list()).some((limit) => limit.name === name),
  save: (name: string, settings: object) => send<SharedLimit>('PUT', pathOf(name), settings),
  setPaused: (name: string, paused: boolean) => call('POST', `${pathOf(name)}/${paused ? 'pause' : 'resume'}`),
  remove: (name: string) => call('DELETE', pathOf(name)),
};

export const useSharedLimits = () => useLoad(sharedLimitsApi.list, [], { everyMs: LIVE_EVERY_MS });

/** The limit that a step names, if it names one. */
export function useSharedLimit(name?: string) {
  const loaded = useLoad(async () => (name ? sharedLimitsApi.get(name) : undefined), [name], {
    everyMs: name ? LIVE_EVERY_MS : undefined,
  });
  // The last answer stays while the next is on its way, and may be of another limit.
  return { ...loaded, data: loaded.data?.name === name ? loaded.data : undefined };
}
