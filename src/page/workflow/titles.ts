import type { Action } from '../api';

interface Titled {
  action_instance_id: string;
  title: string;
  action: Action;
}

/** What is quoted or in braces is the user's own text. Of the rest, a name may follow "its" or "The", or have a `_`. */
const OWN_TEXT_OR_NAME =
  /"(?:[^"\\]|\\.)*"|\{\{[^{}]*\}\}|\b[a-z]+(?:_[a-z\d]+)+\b|(?<=\b(?:its|The) )[a-z]+(?= cannot change| of )/g;

/** The API names steps by their ids and inputs by their keys. On the page they have titles and labels. */
export function withTitles(message: string, steps: Titled[]): string {
  const titleOf = (word: string) =>
    steps.find(({ action_instance_id }) => action_instance_id === word)?.title ??
    steps.flatMap(({ action }) => action.inputs).find(({ name }) => name === word)?.label ??
    word;
  return message.replace(OWN_TEXT_OR_NAME, titleOf);
}
