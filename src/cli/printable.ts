/** Keeps text that rowgate did not write from controlling the terminal. */

/** A destination's reply can hold escape codes, which a terminal would obey. Line breaks and tabs are kept. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}

/** Codes that a terminal obeys, line breaks, and the marks that make the rest of a line run from right to left. */
const STEERS_TERMINAL = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** For a user's text within a line of ours, so that it cannot pass for another line. */
export const oneLine = (text: string): string => text.replace(/[\t\r\n]+/g, ' ').replace(STEERS_TERMINAL, '\uFFFD');

/** JSON that reads back as the same value, and is safe to show. `JSON.stringify` escapes only the codes below 32. */
export function inertJson(value: unknown): string {
  const escape = (code: string) => (code === '\n' ? code : `\\u${code.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return JSON.stringify(value, null, 2).replace(STEERS_TERMINAL, escape);
}
