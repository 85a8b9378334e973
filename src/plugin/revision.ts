/** A save may name the revision of the settings that it was based on, so that it cannot undo someone else's change. */
import { createHash } from 'node:crypto';
import { invalidValue, refusal, RowgateError } from './errors';
import { isRecord } from './values';

/** It is worked out from the settings themselves, so nothing is stored, and a pause or a new name does not change it. */
export const revisionOf = (settings: unknown): string =>
  createHash('sha256')
    .update(JSON.stringify(settings ?? null))
    .digest('hex')
    .slice(0, 16);

/** Takes `revision` out of a request's body. */
export function splitRevision(sent: unknown): { body: unknown; revision?: string } {
  if (!isRecord(sent)) return { body: sent };
  const { revision, ...body } = sent;
  if (revision === undefined || typeof revision === 'string') return { body, revision };
  throw refusal([invalidValue('revision', 'the text that came with the settings', revision)]);
}

export function refuseIfChanged(subject: string, current: string, sent = current): void {
  if (sent === current) return;
  throw new RowgateError('conflict', `${subject} has changed since that revision, so nothing was saved. Get it again.`);
}
