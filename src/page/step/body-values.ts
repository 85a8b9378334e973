/** A body's value as the form shows it, a text with a type beside it, and as it is stored. */
import { parseSettings } from '../../plugin/long-numbers';
import { REFERENCE_TYPES, type TypeName } from '../../plugin/reference-types';
import { parseTemplate } from '../../plugin/references';
import { asText } from '../format';

/** With `same`, typed text is text, and a lone reference keeps the type of its value. */
export type ValueType = TypeName | 'same';

export const TYPE_LABELS: Record<ValueType, string> = {
  same: 'As it is',
  text: 'Text',
  number: 'Number',
  boolean: 'Yes or no',
  json: 'JSON',
};

function onlyReference(text: string) {
  const [only, ...rest] = parseTemplate(text);
  return typeof only === 'object' && rest.length === 0 ? only : undefined;
}

const withoutType = (reference: string) => reference.replace(/\s*\|\s*\w+\s*\}\}$/, '}}');

export function toShown(value: unknown): { text: string; type: ValueType } {
  if (typeof value === 'number') return { text: asText(value), type: 'number' };
  if (typeof value === 'boolean') return { text: asText(value), type: 'boolean' };
  if (typeof value !== 'string') return { text: JSON.stringify(value), type: 'json' };
  const reference = onlyReference(value);
  if (!reference?.type) return { text: value, type: reference || value === '' ? 'same' : 'text' };
  return { text: reference.digits ?? withoutType(value), type: reference.type };
}

/** Undefined if the text does not fit the type. */
export function toStored(text: string, type: ValueType): unknown {
  if (type === 'same') return text;
  // Spaces around a reference are part of a text.
  const reference = onlyReference(type === 'text' ? text : text.trim());
  if (reference) return `${(reference.type ? withoutType(reference.text) : reference.text).slice(0, -2)} | ${type}}}`;
  return type === 'text' ? text : REFERENCE_TYPES[type].read(text, parseSettings);
}
