import type { ActionInput } from '../api';

/**
 * The API's messages speak of JSON bodies. Someone at a form knows an input by its label, and must not be told to put
 * quotation marks around a number.
 */
export function inFormWords(message: string, inputs: ActionInput[]): string {
  const input = inputs.find(({ name }) => message.startsWith(`${name} `));
  const labelled = input ? input.label + message.slice(input.name.length) : message;
  return labelled.replace('must be a quoted ', 'must be a ');
}
