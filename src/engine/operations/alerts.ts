import { toError } from '../../plugin/errors';
import { isoTime } from '../../plugin/values';
import type { StoreEvent } from '../../store/events';
import type { Context } from '../context';
import { postAlert } from './post-alert';

/** Alerts beyond this are only logged, so that an address that hangs cannot use up memory or sockets. */
const MAX_POSTS_UNDER_WAY = 500;

/** In a Slack message, these three start links and mentions. */
const asSlackText = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** Logs the events that need an operator, and posts them to the alert address. Nothing waits for that. */
export class Alerts {
  private readonly underWay = new Set<Promise<void>>();
  private postsUnderWay = 0;

  constructor(
    private readonly context: Context,
    private readonly url?: string,
  ) {
    context.store.events.on('event', (event) => {
      const told: Promise<void> = this.tell(event)
        .catch((error: unknown) => context.log.warn(`An alert could not be posted: ${toError(error).message}`))
        .finally(() => this.underWay.delete(told));
      this.underWay.add(told);
    });
  }

  /** A run that ends because its limiter has paused must still get the word out. */
  async close(): Promise<void> {
    await Promise.all(this.underWay);
  }

  private async tell(event: StoreEvent): Promise<void> {
    const { text, ...fields } = await this.describe(event);
    this.context.log.warn(fields, text);
    if (!this.url) return;
    // Every process meets a Redis that refuses writes.
    if (event.event === 'redis_refuses_writes' && !(await this.speaksForAll())) return;
    if (this.postsUnderWay >= MAX_POSTS_UNDER_WAY) {
      return this.context.log.warn(`An alert could not be posted: ${MAX_POSTS_UNDER_WAY} others have no answer yet.`);
    }
    this.postsUnderWay++;
    const alert = { text: asSlackText(`rowgate: ${text}`), ...fields };
    await postAlert(new URL(this.url), alert).finally(() => this.postsUnderWay--);
  }

  private async speaksForAll(): Promise<boolean> {
    const [gate] = this.context.gates.values();
    // If Redis does not answer either, several alerts are better than none.
    return (await gate?.isFirstWorker().catch(() => true)) ?? true;
  }

  private async describe(found: StoreEvent) {
    const { event, cause } = found;
    if (found.event === 'redis_refuses_writes') {
      return { event, cause, text: `Redis refuses writes, so no row goes until it takes them again: ${cause}` };
    }
    const { title, ...about } = found.limiterId
      ? await this.limiterOf(found.limiterId)
      : { title: '', shared_limit: 'sharedLimit' in found ? found.sharedLimit : undefined };
    if (found.event === 'long_hold') {
      const [subject, held_until] = [title || `The shared limit ${found.sharedLimit}`, isoTime(found.until)];
      return { event, cause, ...about, held_until, text: `${subject} is held until ${held_until}. ${cause}` };
    }
    const what = event === 'lane_paused' ? "has paused a key's lane" : 'has paused itself';
    return { event, cause, ...about, text: `${title} ${what}, and waits for a resume. ${cause}` };
  }

  private async limiterOf(limiterId: string) {
    const [workflow_id = '', step] = limiterId.split(':');
    const chain = await this.context.chain(workflow_id).catch(() => undefined);
    return { title: `The limiter ${step} of "${chain?.workflow.name ?? workflow_id}"`, workflow_id, step };
  }
}
