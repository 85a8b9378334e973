/** One renewal, from the lease that Redis has given this process to the storing of its result. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Program } from '../../plugin/action';
import type { Departure } from '../../plugin/feedback';
import type { Timings } from '../../timing/timings';
import { decrypt, encrypt, type Credentials, type Mask } from './credentials';
import { requestToken } from './token-request';

const LONGEST_LEAD_MS = 120_000;
const LONGEST_MARGIN_MS = 10_000;
const STORE_AGAIN_MS = 100;

/** What the tokens of one process have in common. */
export interface Keeper {
  call: Program;
  timings: Timings;
  report(error: unknown): void;
  /** The renewals under way. */
  renewals: Set<Promise<void>>;
  /** Set once the process is stopping: no renewal begins. */
  closedAt?: number;
}

export interface Lease {
  names: { grant: string; token: string; hasSeed: boolean };
  renewal: string;
  /** The renewal before it. */
  after?: string;
  /** Encrypted. With none, the seed is still the latest. */
  refreshToken?: string;
  /** When the lease was asked for, on the process's monotonic clock. */
  askedAt: number;
}

/**
 * A lease is never extended, since a process that is frozen or cut off could not do that, and another would then send
 * the same refresh token. It lasts for as long as the connection and the reply may take, and for a while to store it.
 */
export const leaseMsOf = ({ tokenReplyMs, tokenSlackMs }: Timings) => tokenReplyMs + 2 * tokenSlackMs;

/** The provider may count a lifetime from any moment of the request, so the time that it took is deducted, up to half. */
function timesOf(lifeMs: number, tookMs: number, sinceReplyMs: number) {
  const leftMs = Math.max(lifeMs - tookMs, lifeMs / 2);
  return {
    renewInMs: Math.floor(leftMs - Math.min(leftMs / 2, LONGEST_LEAD_MS) - sinceReplyMs),
    spentInMs: Math.floor(leftMs - Math.min(leftMs / 10, LONGEST_MARGIN_MS) - sinceReplyMs),
  };
}

export async function renew(keeper: Keeper, credentials: Credentials, lease: Lease, mask: Mask): Promise<void> {
  const { timings } = keeper;
  const { names, renewal, after, askedAt } = lease;
  const refreshToken = lease.refreshToken ? decrypt<string>(credentials, lease.refreshToken) : credentials.seed;
  // After a freeze, what is left of the lease might not cover the request.
  const depart: Departure = ({ opened }) => opened.then(() => performance.now() - askedAt < timings.tokenSlackMs);
  const answer = await requestToken(credentials, { refreshToken, timeoutMs: timings.tokenReplyMs, depart, mask });
  const answeredAt = performance.now();
  const isRotated = names.hasSeed && answer.refreshToken && answer.refreshToken !== refreshToken;

  const result = () => ({
    ...names,
    renewal,
    after,
    type: answer.type,
    sinceAskedMs: Math.floor(performance.now() - askedAt),
    refreshToken: isRotated ? encrypt(credentials, answer.refreshToken) : undefined,
    ...(answer.type === 'token'
      ? {
          content: encrypt(credentials, answer.content),
          ...(answer.lifeMs && timesOf(answer.lifeMs, answeredAt - askedAt, performance.now() - answeredAt)),
        }
      : { reason: answer.reason, waitMs: answer.waitMs, backoffStartMs: timings.backoffStartMs }),
  });

  // This process may have the only copy of the refresh token, so it outwaits whatever is the matter with Redis.
  for (;;) {
    try {
      return await keeper.call('token.settle', result());
    } catch (error) {
      const giveUpAt = Math.max(keeper.closedAt ?? Infinity, answeredAt) + (isRotated ? timings.saveAtCloseMs : 0);
      if (performance.now() > giveUpAt) throw error;
      keeper.report(error);
      await sleep(STORE_AGAIN_MS);
    }
  }
}
