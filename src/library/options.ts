/** What the library's factory functions share. */
import { invalidValue, refusal } from '../plugin/errors';
import { checkOptions } from '../plugin/options';
import { isRecord } from '../plugin/values';

/** Reads the options of `close`. */
export function readTimeoutMs(options: unknown): number {
  if (!isRecord(options)) throw refusal([invalidValue('options', 'an object such as {timeoutMs: 5000}', options)]);
  checkOptions(options, ['timeoutMs']);
  const { timeoutMs = Infinity } = options;
  if (typeof timeoutMs === 'number' && timeoutMs >= 0) return timeoutMs;
  throw refusal([invalidValue('timeoutMs', 'a number from 0 up', timeoutMs)]);
}

const MAX_REMEMBERED = 100;
const told = new Set<string>();

/** Emits a process warning, once for each text. */
export function warn(warning: string | Error): void {
  const text = typeof warning === 'string' ? warning : warning.message;
  if (told.has(text)) return;
  if (told.size >= MAX_REMEMBERED) told.clear();
  told.add(text);
  process.emitWarning(text, 'RowgateWarning');
}
