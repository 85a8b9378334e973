import { TokenParser, TokenType, Tokenizer, type ParsedTokenInfo } from '@streamparser/json';
import { show } from '../plugin/errors';
import { numberOrText } from '../plugin/long-numbers';
import { isRecord, MAX_NESTING, MAX_ROW_BYTES } from '../plugin/values';
import type { Piece } from './decode';
import { depthChange, isWrapped, Wrapper } from './json-wrapper';
import type { ReadOptions } from './read-options';
import { inputsOfResult, leftOutNotice } from './result-columns';
import { ColumnNames, RowsFileError, fitsRowLimit, rowTooLarge, type FileRow } from './row-rules';

/** Indentation and escapes make a row's text longer than the row. Reading stops here, to bound memory. */
const MAX_ROW_TEXT_LENGTH = 8 * MAX_ROW_BYTES;
const SHAPE = 'Save the rows as a list of objects, [{"name": "Ada"}, …], or as one object on each line.';

/** Reads a list of objects, alone or inside one object, or objects one after another as in JSON Lines. */
export async function* readJson(
  batches: AsyncIterable<Piece[]>,
  sample: string,
  fileName: string,
  options: ReadOptions,
): AsyncGenerator<FileRow[]> {
  const reader = new JsonRows(!/\.(jsonl|ndjson)$/i.test(fileName) && isWrapped(sample), options);
  for await (const pieces of batches) {
    for (const piece of pieces) reader.write(piece);
    yield reader.ready.splice(0);
  }
  reader.end();
  const { listName, emptyListName } = reader.wrapper ?? {};
  if (listName !== undefined) {
    options.onNotice?.(`The rows are the list under ${show(listName)}. The rest of the file is left out.`);
  } else if (emptyListName !== undefined) {
    throw new RowsFileError(
      undefined,
      `The file holds no rows: the list under ${show(emptyListName)} is empty. ` +
        'If the whole object is one row, put [ and ] around it.',
    );
  }
  if (reader.resultKeys) options.onNotice?.(leftOutNotice(reader.resultKeys));
}

/** Keeps as text a number that a double would change, such as a 19-digit id. */
class ExactTokenizer extends Tokenizer {
  protected override parseNumber(text: string): number {
    return numberOrText(text) as number;
  }
}

/** The library checks the grammar and builds the values. This follows its tokens for lines, depth and keys. */
class JsonRows {
  readonly ready: FileRow[] = [];
  readonly wrapper: Wrapper | undefined;
  /** What was left out, if the rows are results. */
  resultKeys: string[] | undefined;
  private readonly tokenizer = new ExactTokenizer();
  private readonly columns = new ColumnNames();
  private parser: TokenParser | undefined;
  private previous: ParsedTokenInfo | undefined;
  private line = 1;
  private depth = 0;
  private inList = false;
  private row = { line: 1, keys: [] as string[], textLength: 0 };

  constructor(
    hasWrapper: boolean,
    private readonly options: ReadOptions,
  ) {
    const wrapper = (this.wrapper = hasWrapper ? new Wrapper((info) => this.take(info)) : undefined);
    this.tokenizer.onToken = (info) => {
      if (!wrapper) return this.take(info);
      wrapper.take(info, this.line);
      if (!wrapper.isInList) this.row.textLength = 0;
    };
  }

  write({ line, text }: Piece): void {
    if (text.trim() !== '') this.line = line;
    this.row.textLength += text.length;
    if (this.row.textLength > MAX_ROW_TEXT_LENGTH) throw this.tooLarge();
    try {
      this.tokenizer.write(text);
    } catch (error) {
      if (error instanceof RowsFileError) throw error;
      throw new RowsFileError(
        line,
        `this is not valid JSON: ${show(text.trim())}. ` +
          'Look here and on the line before for a missing or spare comma, quotation mark or bracket. ' +
          'JSON has no comments, NaN or Infinity.',
      );
    }
  }

  end(): void {
    try {
      this.tokenizer.end();
      if (this.wrapper?.hasEnded ?? this.depth === 0) return;
    } catch (error) {
      if (error instanceof RowsFileError) throw error;
    }
    throw new RowsFileError(this.line, 'the JSON stops before it is complete. Export or copy the file again.');
  }

  private take(info: ParsedTokenInfo): void {
    const { token } = info;
    if (this.depth === 0) this.startTopLevelValue(info);
    const depthInRow = this.depth - (this.inList ? 1 : 0);

    if (depthInRow === 0) this.row = { line: this.line, keys: [], textLength: 0 };
    if (depthInRow === 1 && token === TokenType.COLON) this.row.keys.push(this.previous?.value as string);
    if (depthChange(token) > 0 && depthInRow === MAX_NESTING) {
      throw new RowsFileError(this.line, `the row is nested deeper than the limit of ${MAX_NESTING}. Flatten it.`);
    }
    this.depth += depthChange(token);
    this.previous = info;
    this.parser?.write(info);
  }

  private startTopLevelValue({ token }: ParsedTokenInfo): void {
    this.inList = token === TokenType.LEFT_BRACKET;
    this.parser = new TokenParser({ paths: [this.inList ? '$.*' : '$'], keepStack: false });
    this.parser.onValue = ({ value }) => this.finishRow(value);
  }

  private finishRow(value: unknown): void {
    const { line } = this.row;
    if (!isRecord(value)) {
      throw new RowsFileError(line, `the row ${show(value)} is not an object. ${SHAPE}`);
    }
    const inputs = inputsOfResult(value, this.options);
    if (inputs) this.resultKeys ??= this.row.keys.filter((key) => key !== 'inputs');
    const keys = inputs ? Object.keys(inputs) : this.row.keys;
    const names = this.columns.resolve(keys, line);
    const values = Object.fromEntries(names.map((name, index) => [name, (inputs ?? value)[keys[index]!]]));
    if (!fitsRowLimit(values)) throw this.tooLarge();
    if (Object.values(values).some((item) => item !== '' && item !== null)) this.ready.push({ line, values });
  }

  private tooLarge(): RowsFileError {
    const cure = 'Shorten its longest value. If this object only wraps a list of rows, save the list alone.';
    return rowTooLarge(this.row.line, this.inList ? undefined : cure);
  }
}
