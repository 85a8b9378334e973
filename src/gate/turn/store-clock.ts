/** How fast the estimates may give way, to follow a drifting clock or a slower network. */
const GIVE_PER_SAMPLE_MS = 0.02;

/**
 * Relates this process's monotonic clock to the store's. Each reply bounds the offset between them from both sides,
 * and the tightest recent bounds are kept. So the steady part of the trip to Redis counts as no lateness.
 */
export class StoreClock {
  private lowOffset = -Infinity;
  private highOffset = Infinity;

  observe(sentAt: number, storeAt: number, receivedAt: number): void {
    const [low, high] = [sentAt - storeAt, receivedAt - storeAt];
    // The inner bound follows the new sample. The outer one only bites when the store's clock has jumped.
    this.lowOffset = Math.min(Math.max(this.lowOffset - GIVE_PER_SAMPLE_MS, low), high);
    this.highOffset = Math.max(Math.min(this.highOffset + GIVE_PER_SAMPLE_MS, high), low);
  }

  /** The store's time, as the quickest reply would tell it now. */
  now(): number {
    return performance.now() - this.highOffset;
  }

  /** The local time at which to send a call, for it to arrive as the store's clock shows `storeAt`. */
  sendTimeFor(storeAt: number): number {
    return storeAt + this.lowOffset;
  }
}
