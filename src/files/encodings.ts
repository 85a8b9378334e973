import { RowsFileError } from './row-rules';

export const UTF_8 = 'utf-8';

/** Those that people meet most, for a list to choose from. Any other name that `TextDecoder` knows works too. */
export const ENCODINGS = [
  { value: UTF_8, label: 'UTF-8' },
  { value: 'windows-1252', label: 'Western European (Windows-1252, Latin-1)' },
  { value: 'utf-16le', label: 'Unicode text (UTF-16)' },
  { value: 'macintosh', label: 'Western European (Mac)' },
  { value: 'windows-1250', label: 'Central European (Windows-1250)' },
  { value: 'windows-1251', label: 'Cyrillic (Windows-1251)' },
  { value: 'windows-1254', label: 'Turkish (Windows-1254)' },
  { value: 'shift_jis', label: 'Japanese (Shift JIS)' },
  { value: 'gb18030', label: 'Simplified Chinese (GB 18030)' },
  { value: 'big5', label: 'Traditional Chinese (Big5)' },
  { value: 'euc-kr', label: 'Korean (EUC-KR)' },
];

/** A refusal that naming another encoding may cure. */
export class EncodingError extends RowsFileError {
  constructor(line: number, encoding: string) {
    super(
      line,
      `this is not ${encoding.toUpperCase()} text. Save the file as UTF-8; in a spreadsheet, choose Save As and then ` +
        '"CSV UTF-8". Or name its encoding, such as windows-1252 or utf-16le, with --encoding.',
    );
  }
}
