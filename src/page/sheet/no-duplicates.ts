import type { Column } from '../../engine/views';
import { ApiError } from '../api';
import type { OpenWorkflow } from '../workflow/context';

/** Turns "no duplicates" on. If values repeat, it asks before it removes any row. `then` follows only once it is on. */
export async function forbidDuplicates(
  { api, apply, ask }: OpenWorkflow,
  { name, type, description }: Column,
  then?: () => void,
): Promise<void> {
  const turnOn = (remove_repeats?: true) =>
    apply(api.saveColumns([{ name, type, description, unique: true, remove_repeats }]));
  try {
    await turnOn();
  } catch (error) {
    const repeats = error instanceof ApiError && error.errors.find(({ code }) => code === 'repeats');
    if (!repeats) throw error;
    const howMany = repeats.message.replace(/^.*? cannot be unique: /, '');
    return ask({
      title: `Remove the repeats in ${name}?`,
      consequence: `${howMany} Of the rows that share a value, the one that got furthest stays. The others are deleted for good.`,
      verb: 'Remove repeats',
      act: () => turnOn(true).then(then),
    });
  }
  then?.();
}
