import { parseSettings } from '../../src/plugin/long-numbers';
import { isNestedDeeperThan, MAX_NESTING } from '../../src/plugin/values';

/** An input that is JSON may also be given as the text of that. Undefined if the text is not JSON. */
export function readJsonText(text: string): unknown {
  try {
    const json = parseSettings(text);
    return isNestedDeeperThan(json, MAX_NESTING) ? undefined : json;
  } catch {
    return undefined;
  }
}
