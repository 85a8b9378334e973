import { MAX_ROW_BYTES } from '../../plugin/values';

/** How a workbook spells a character that XML cannot hold, such as `_x000D_`. */
const ESCAPE = /_x([\da-f]{4})_/gi;
/** Even if all of it is escapes, this much is too long for a row, which is then refused. So no more need be held. */
const MAX_LENGTH = 8 * MAX_ROW_BYTES;

/** Joins the pieces of a value. Styled text has a `t` element for each style, and `rPh` is only a guide to its sound. */
export class GatheredText {
  private text = '';
  private isGathering = false;

  open(name: string, parent: string | undefined): void {
    this.isGathering = name === 'v' || (name === 't' && parent !== 'rPh');
  }

  add(piece: string): void {
    if (this.isGathering && this.text.length < MAX_LENGTH) this.text += piece;
  }

  close(): void {
    this.isGathering = false;
  }

  take(): string {
    const { text } = this;
    this.text = '';
    return text.includes('_x')
      ? text.replace(ESCAPE, (_, code: string) => String.fromCharCode(parseInt(code, 16)))
      : text;
  }
}
