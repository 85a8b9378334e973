/** The token of one set of credentials, as one process has it. Redis has the original: see grants.lua. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../../timing/timers';
import { decrypt, namesOf, type Credentials, type Mask } from './credentials';
import { leaseMsOf, renew, type Keeper, type Lease } from './renewal';
import type { TokenContent } from './token-request';

const POLL_MS = 50;
const LOOK_AGAIN_MS = 200;
const HOLD_WHILE_SLOW_MS = 500;
const IN_DOUBT =
  'Two replies of the token endpoint were lost, so the refresh token may be spent, and sending it again could revoke ' +
  'the grant. Resume to try it once more, or set a new one.';

/** Its times are on the process's monotonic clock. */
export interface Token extends TokenContent {
  type: 'token';
  /** The renewal that gave it. */
  renewal: string;
  renewAt: number;
  spentAt: number;
  isAccepted?: boolean;
}

/** Waiting cures `unavailable`, and not `refused`. */
export type NoToken = { type: 'refused'; reason: string } | { type: 'unavailable'; reason: string; waitMs: number };

type Look = { token?: { content: string; renewal: string; renewInMs?: number; spentInMs?: number } } & (
  | { state: 'fresh' | 'busy' | 'in doubt' }
  | { state: 'refused'; reason: string }
  | { state: 'down'; reason: string; waitMs: number }
  | ({ state: 'yours' } & Pick<Lease, 'refreshToken' | 'after'>)
);

export const isSpent = (token: Token) => performance.now() >= token.spentAt;

export class TokenSource {
  private readonly names: Lease['names'];
  private token?: Token;
  /** The secrets of the token that was last taken up, which a reply may still repeat under the next. */
  private lastSecrets: string[] = [];
  private unwanted?: string;
  private looking?: Promise<NoToken | undefined>;
  private lookAgainAt = 0;
  private renewing?: Promise<void>;
  /** It stays the same until it gets a lease, so that a lease whose news was lost on the way from Redis is found again. */
  private nextRenewal = randomUUID();

  constructor(
    private readonly keeper: Keeper,
    private readonly credentials: Credentials,
    private readonly mask: Mask,
  ) {
    this.names = { ...namesOf(credentials), hasSeed: credentials.seed !== undefined };
  }

  /** The token in hand, with no wait. If its time is near, the next is fetched meanwhile. */
  current(): Token | undefined {
    const token = this.usable();
    const now = performance.now();
    if (token && now >= token.renewAt && now >= this.lookAgainAt && !this.renewing) {
      this.lookAgainAt = now + LOOK_AGAIN_MS;
      this.look().catch((error: unknown) => this.keeper.report(error));
    }
    return token;
  }

  /** A renewal that takes longer than `withinMs` goes on, and a later call gets its result. */
  async get(withinMs = this.keeper.timings.tokenWaitMs): Promise<Token | NoToken> {
    const deadline = performance.now() + withinMs;
    for (;;) {
      const trouble = this.usable() || this.renewing ? undefined : await this.look();
      const found = this.usable() ?? trouble;
      if (found) return found;
      const leftMs = deadline - performance.now();
      if (leftMs <= 0)
        return { type: 'unavailable', reason: 'The token endpoint has not answered yet.', waitMs: HOLD_WHILE_SLOW_MS };
      await (this.renewing ? within(leftMs, this.renewing) : sleep(POLL_MS));
    }
  }

  /** For a user who asks. An earlier refusal does not count, and with `mustBeNew` nor does a stored token. */
  async check(mustBeNew: boolean): Promise<Token | NoToken> {
    await this.keeper.call('token.forgive', this.names);
    const withinMs = leaseMsOf(this.keeper.timings);
    if (!mustBeNew) return this.get(withinMs);
    // A source of its own, so that calls go on with the token that this one has.
    const other = new TokenSource(this.keeper, this.credentials, this.mask);
    await other.look();
    other.unwanted = other.token?.renewal;
    return other.get(withinMs);
  }

  noteAccepted(token: Token): void {
    if (token.isAccepted) return;
    token.isAccepted = true;
    const args = { ...this.names, renewal: token.renewal };
    this.keeper.call('token.accepted', args).catch((error: unknown) => this.keeper.report(error));
  }

  /** After a 401. Tells whether there is, or will be, another token to try. */
  async noteRejected({ renewal, isAccepted }: Token): Promise<boolean> {
    const drop = () => {
      if (this.token?.renewal === renewal) this.token = undefined;
    };
    // No call may leave with it while Redis is asked. If it is to be kept, the next call finds it there.
    drop();
    return this.keeper.call<boolean>('token.rejected', { ...this.names, renewal, isAccepted }).finally(drop);
  }

  private usable(): Token | undefined {
    const { token } = this;
    return token && !isSpent(token) && token.renewal !== this.unwanted ? token : undefined;
  }

  private look(): Promise<NoToken | undefined> {
    return (this.looking ??= this.askRedis().finally(() => (this.looking = undefined)));
  }

  private async askRedis(): Promise<NoToken | undefined> {
    const { keeper, names, unwanted, nextRenewal: renewal } = this;
    if (keeper.closedAt !== undefined) return { type: 'unavailable', reason: 'rowgate is stopping.', waitMs: 0 };
    const askedAt = performance.now();
    const asking = keeper.call<Look>('token.look', { ...names, unwanted, renewal, leaseMs: leaseMsOf(keeper.timings) });
    // A stop must wait for this too, since it may bring a lease.
    this.track(asking.then(ignore, ignore));
    const look = await asking;
    if (look.state === 'yours') this.begin({ ...look, names, renewal, askedAt });
    this.takeUp(look.token, askedAt);

    if (look.state === 'in doubt') return { type: 'refused', reason: IN_DOUBT };
    if (look.state === 'refused') return { type: 'refused', reason: `The token endpoint refused (${look.reason}).` };
    if (look.state !== 'down') return undefined;
    return { type: 'unavailable', reason: `The token endpoint is down or busy (${look.reason}).`, waitMs: look.waitMs };
  }

  private takeUp(stored: Look['token'], askedAt: number): void {
    if (!stored) this.token = undefined;
    if (!stored || stored.renewal === this.token?.renewal) return;
    const { texts, secrets } = decrypt<TokenContent>(this.credentials, stored.content);
    const { renewal, renewInMs = Infinity, spentInMs = Infinity } = stored;
    const times = { renewAt: askedAt + renewInMs, spentAt: askedAt + spentInMs };
    this.token = { type: 'token', texts, secrets: [...secrets, ...this.lastSecrets], renewal, ...times };
    this.lastSecrets = secrets;
  }

  private begin(lease: Lease): void {
    this.nextRenewal = randomUUID();
    this.renewing = renew(this.keeper, this.credentials, lease, this.mask)
      .catch((error: unknown) => this.keeper.report(error))
      .finally(() => {
        this.renewing = undefined;
        // Some providers end the old token as they give the new one, so it is taken up before the next call.
        this.lookAgainAt = 0;
        this.current();
      });
    this.track(this.renewing);
  }

  private track(work: Promise<void>): void {
    this.keeper.renewals.add(work);
    void work.then(() => this.keeper.renewals.delete(work));
  }
}

function ignore(): void {}
