/** Says whether a reference can have a value, and if not, why. Each source of values has its rule here. */
import { closest, distance } from 'fastest-levenshtein';
import { BRACES_HINT, type Reference } from './references';
import { slug } from './slug';

/** What the references of one step can read. */
export interface Sources {
  /** By slug. */
  columns: Set<string>;
  /** Every step of the chain, by id. One with no `outputs` has whatever its reply holds. */
  steps: Map<string, { title: string; isEarlier: boolean; outputs?: string[] }>;
  readsSecrets: boolean;
  /** The step has `oauth`. */
  getsToken?: boolean;
}

/** The name that was probably meant, if one is near enough. */
export function nearestName(typed: string, names: string[]): string | undefined {
  if (names.length === 0) return undefined;
  const start = typed.slice(0, 64).toLowerCase();
  const nearest = closest(start, names);
  return distance(start, nearest) <= Math.ceil(nearest.length / 3) ? nearest : undefined;
}

/** One or two whole sentences, or undefined if the reference can have a value. */
export function whyUnresolved({ text, source, path }: Reference, sources: Sources): string | undefined {
  const [name = ''] = path;
  const orColumn = (cause: string, typed: string, otherwise = '') => {
    const column = nearestName(slug(typed), [...sources.columns]);
    return column ? `${cause} Did you mean {{input.${column}}}?` : `${cause} ${otherwise}`.trimEnd();
  };
  if (!text.startsWith('{{')) return orColumn('A column is written {{input.name}} or .name.', text);
  if (source === 'input') {
    if (sources.columns.has(slug(name))) return undefined;
    return /\[\d+\]$/.test(name)
      ? `The sheet has no such column. An item of a list is written {{input.${slug(name.split('[')[0]!)}.0}}.`
      : orColumn('The sheet has no such column.', name);
  }
  if (source === 'secret') {
    return sources.readsSecrets && name ? undefined : 'A secret is read only by a call, and by its name.';
  }
  if (source === 'oauth') {
    if (name === 'refresh_token') return 'The refresh token goes only to the token endpoint.';
    if (sources.readsSecrets && sources.getsToken && name) return undefined;
    return 'A token is read only by a call that has oauth, and by a name such as {{oauth.access_token}}.';
  }
  if (source === 'batch') return sources.readsSecrets ? undefined : 'Only a call with a batch_size has a batch.';
  if (source === 'reply') return 'Only a reply rule reads the reply: its status, headers, body, text or warning.';

  const step = sources.steps.get(source);
  if (!step) {
    const cause = name ? 'The chain has no such step.' : 'A column is written {{input.name}}.';
    return orColumn(cause, name || source, `${BRACES_HINT}.`);
  }
  if (!step.isEarlier) return `"${step.title}" does not come before this one.`;
  const isOutput = (output: string) => ['.', '['].some((next) => `${path.join('.')}.`.startsWith(output + next));
  return name && (step.outputs?.some(isOutput) ?? true) ? undefined : `"${step.title}" has no such output.`;
}
