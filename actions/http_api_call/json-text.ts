/** Each reader gives undefined if the text is not JSON, or is nested too deeply to be stored. */
import { parseKeepingIds, parseSettings } from '../../src/plugin/long-numbers';
import { isNestedDeeperThan, MAX_NESTING } from '../../src/plugin/values';

const readerWith =
  (parse: (text: string) => unknown) =>
  (text: string): unknown => {
    try {
      const json = parse(text);
      return isNestedDeeperThan(json, MAX_NESTING) ? undefined : json;
    } catch {
      return undefined;
    }
  };

export const parseReply = readerWith(parseKeepingIds);

/** An input that is JSON may also be given as the text of that. */
export const readJsonText = readerWith(parseSettings);
