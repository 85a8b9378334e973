/** Whether a refusal shows that the request alone is larger than the whole limit, so that no wait will let it through. */
import { valuesUnder, type Complaint } from './complaint';

/** A number of calls or of seconds is not the size of a request. */
const AMOUNT = String.raw`(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?!\w|[.,]\d| (?:times|requests?|calls?|rpm|sec|min|hour))`;
/** What may stand between a word and its number, as in "limit (TPM): 5000" and "the limit per minute is 5000". */
const LINK = String.raw`(?:[ :=]{1,3}(?:of|is|was|about|tokens|size|allowed|(?:per|a) \w{1,10}|\(\w{1,10}\))){0,4}[ :=~]{1,3}`;

const pattern = (before: string, after: string) =>
  new RegExp(
    String.raw`\b(?:${before})${LINK}${AMOUNT}|(?<![\w.,])${AMOUNT}(?:[ -][a-z]{1,10}){0,3}? (?:${after})\b(?!${LINK}\d)`,
    'gi',
  );

const LIMIT = pattern('limit|limited to|maximum|max|quota|capacity|allows', 'limit|allowed');
const REQUESTED = pattern(
  'requested|needs|requires|required|costs?|ask(?:s|ed) for|request (?:of|has|uses|size)',
  'requested',
);

function amounts({ parts, messages }: Complaint, keys: RegExp, words: RegExp): number[] {
  const inWords = messages.flatMap((text) => [...text.matchAll(words)].map((match) => match[1] ?? match[2]!));
  const inFields = valuesUnder(parts, keys).filter((value) => typeof value === 'number');
  return [...inFields, ...inWords.map((amount) => Number(amount.replaceAll(',', '')))];
}

export function isAboveWholeLimit(complaint: Complaint): boolean {
  const limits = amounts(complaint, /^limit$/, LIMIT);
  const requested = amounts(complaint, /^requested$/, REQUESTED);
  // Where there are several numbers, the row fails only if every reading says that it must.
  return limits.length > 0 && requested.length > 0 && requested.every((size) => limits.every((limit) => size > limit));
}
