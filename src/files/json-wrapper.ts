/** APIs wrap their rows in an object, as in `{"records": [...], "total": 2}`. This finds the list in its tokens. */
import { TokenParser, TokenType, Tokenizer, type ParsedTokenInfo } from '@streamparser/json';
import { show } from '../plugin/errors';
import { MAX_NESTING } from '../plugin/values';
import { RowsFileError } from './row-rules';

const { LEFT_BRACE, RIGHT_BRACE, LEFT_BRACKET, RIGHT_BRACKET, COLON } = TokenType;

export const depthChange = (token: TokenType): number =>
  token === LEFT_BRACE || token === LEFT_BRACKET ? 1 : token === RIGHT_BRACE || token === RIGHT_BRACKET ? -1 : 0;

/**
 * Whether the text starts with an object that has a list of objects in it, and no other value follows that object.
 * An empty list counts too, or an API's answer that it found nothing would be sent as a row.
 */
export function isWrapped(sample: string): boolean {
  if (!sample.trimStart().startsWith('{')) return false;
  const wrapper = new Wrapper(() => {});
  const tokenizer = new Tokenizer();
  let hasSecondValue = false;
  tokenizer.onToken = (info) => {
    hasSecondValue = wrapper.hasEnded;
    wrapper.take(info, 1);
  };
  try {
    tokenizer.write(sample);
  } catch {
    // A second value ends the look. The real pass reports any other fault, with its line.
  }
  return (wrapper.listName ?? wrapper.emptyListName) !== undefined && !hasSecondValue;
}

export class Wrapper {
  /** The keys that lead to the list, such as `data.records`. */
  listName?: string;
  emptyListName?: string;
  hasEnded = false;
  /** Checks the grammar around the list, and keeps no value. */
  private readonly parser = new TokenParser({ paths: [], keepStack: false });
  /** For each object that is open, its latest key. An open list has none. */
  private readonly keys: (string | undefined)[] = [];
  private previous: ParsedTokenInfo | undefined;
  private depthInList = 0;

  constructor(private readonly onListToken: (info: ParsedTokenInfo) => void) {}

  get isInList(): boolean {
    return this.depthInList > 0;
  }

  take(info: ParsedTokenInfo, line: number): void {
    const { token } = info;
    if (this.hasEnded) throw new RowsFileError(line, 'more follows the object that holds the rows. Delete it.');
    const name = !this.isInList && this.previous?.token === LEFT_BRACKET ? this.nameOfOpenList() : undefined;
    if (token === RIGHT_BRACKET) this.emptyListName ??= name;
    if (token === LEFT_BRACE && name !== undefined) this.meetList(name, line);
    if (this.isInList) {
      this.onListToken(info);
      this.depthInList += depthChange(token);
      if (this.isInList) return;
    }

    this.parser.write(info);
    if (token === COLON) this.keys[this.keys.length - 1] = this.previous?.value as string;
    if (depthChange(token) > 0 && this.keys.push(undefined) > MAX_NESTING) {
      throw new RowsFileError(line, `the file is nested deeper than the limit of ${MAX_NESTING}. Flatten it.`);
    }
    if (depthChange(token) < 0) this.keys.pop();
    this.hasEnded = this.keys.length === 0;
    this.previous = info;
  }

  /** A list inside another list has none, and is not the rows. */
  private nameOfOpenList(): string | undefined {
    const path = this.keys.slice(0, -1);
    return path.includes(undefined) ? undefined : path.join('.');
  }

  private meetList(name: string, line: number): void {
    if (this.listName !== undefined) {
      throw new RowsFileError(
        line,
        `the rows could be the list under ${show(this.listName)} or the one under ${show(name)}. ` +
          'Save the right list alone or, if the whole object is one row, put [ and ] around it.',
      );
    }
    this.listName = name;
    this.depthInList = 1;
    this.onListToken(this.previous!);
  }
}
