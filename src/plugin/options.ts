import { invalidValue, refusal, refuseIfAny, show } from './errors';
import { isRecord } from './values';

/** A misspelt option is refused, not ignored. */
export function checkOptions(options: unknown, names: string[]): void {
  if (!isRecord(options)) throw refusal([invalidValue('options', 'an object with a connection', typeof options)]);
  refuseIfAny(
    Object.keys(options)
      .filter((field) => !names.includes(field))
      .map((field) => ({
        field,
        code: 'unknown_field',
        message: `${show(field)} is not an option. The options are ${names.join(', ')}.`,
      })),
  );
}
