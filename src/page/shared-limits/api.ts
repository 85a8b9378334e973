import type { SharedLimitData } from '../../gate/shared/controls';
import type { SharedLimitSettings as Settings } from '../../gate/shared/settings';
import { call } from '../api';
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
  save: (name: string, settings: object) => call<SharedLimit>('PUT', pathOf(name), settings),
  setPaused: (name: string, paused: boolean) => call('POST', `${pathOf(name)}/${paused ? 'pause' : 'resume'}`),
  remove: (name: string) => call('DELETE', pathOf(name)),
};

export const useSharedLimits = () => useLoad(sharedLimitsApi.list, [], { everyMs: LIVE_EVERY_MS });

export const useSharedLimit = (name: string) =>
  useLoad(() => sharedLimitsApi.get(name), [name], { everyMs: LIVE_EVERY_MS });
