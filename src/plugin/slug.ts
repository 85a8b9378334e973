import { normalized } from './values';

/**
 * The form in which references know an input: `Company Name` is `{{input.company_name}}`.
 * Two names with the same slug are the same input. A name with no letter or digit gives `''`.
 */
export function slug(name: string): string {
  return normalized(name)
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, '_')
    .replace(/^_|_$/g, '');
}
