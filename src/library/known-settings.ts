import type { Inputs } from '../../actions/rate_limiter/action';
import type { Limiters } from '../gate/limiter/limiters';

const MAX_REMEMBERED = 1000;

export interface LimiterSettings {
  /** Empty if the limiter does not exist. */
  rev: string;
  inputs: Inputs;
}

export async function readSettings(limiters: Limiters, id: string): Promise<LimiterSettings> {
  const { rev = '', inputs = '{}' } = await limiters.call<{ rev?: string; inputs?: string }>('limiter.settings', {
    id,
  });
  return { rev, inputs: JSON.parse(inputs) as Inputs };
}

/** Each limiter's settings as they were last read, which saves `submit` a round trip. The gate says when they are outdated. */
export class KnownSettings {
  private readonly readings = new Map<string, Promise<LimiterSettings>>();

  constructor(private readonly limiters: Limiters) {}

  /** Calls that overlap share one reading, so that they go on in the order in which they were made. */
  get(id: string): Promise<LimiterSettings> {
    let reading = this.readings.get(id);
    if (reading) return reading;
    if (this.readings.size >= MAX_REMEMBERED) this.readings.clear();
    this.readings.set(id, (reading = readSettings(this.limiters, id)));
    reading.catch(() => this.forget(id, reading));
    return reading;
  }

  /** With `reading`, a newer one stays. */
  forget(id: string, reading = this.readings.get(id)): void {
    if (this.readings.get(id) === reading) this.readings.delete(id);
  }
}
