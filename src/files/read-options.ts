export interface ReadOptions {
  /** A name that `TextDecoder` knows. A workbook needs none. */
  encoding?: string;
  /** The sheet of a workbook to read. Without it, only one sheet may have rows. */
  sheet?: string;
  /** Slugs of the inputs that the steps refer to. In a file of results, these columns are not left out. */
  usedInputs?: ReadonlySet<string>;
  /** Is told, before any row of a workbook, which of its sheets have rows, and which one is read. */
  onSheets?: (sheets: string[], chosen: string | undefined) => void;
  /** Is given, by the end of the file, each thing that a user should know before the rows are sent. */
  onNotice?: (message: string) => void;
}
