import type { ActionInput } from '../api';

/** `headers[0].name`, `run_if.conditions[1].conditions[0].variable`. */
const PLACE = /^\w+(?:\.conditions)?((?:\[\d+\]\.?\w*)+)/;
const QUOTED = /("(?:[^"\\]|\\.)*")/;

/** The fields of `oauth`, as its form calls them. */
export const OAUTH_LABELS = {
  token_url: 'Token URL',
  client_id: 'Client ID',
  client_secret: 'Client secret',
  refresh_token: 'Refresh token',
  scope: 'Scope',
  params: 'Further fields',
  client_auth: 'Send the client ID and secret',
};
const OAUTH_FIELD = new RegExp(
  `(?:^oauth\\.|(?<=needs |, ))(${Object.keys(OAUTH_LABELS).join('|')})(?:\\[(\\d+)\\]\\.(\\w+))?`,
  'g',
);

function withOAuthLabels(message: string): string {
  return message.replace(OAUTH_FIELD, (_, name: keyof typeof OAUTH_LABELS, index?: string, part?: string) =>
    part ? `The ${part} of further field ${Number(index) + 1}` : OAUTH_LABELS[name],
  );
}

/** "The name of line 1", "The variable of condition 1 in group 2". */
function describePlace(path: string, input: ActionInput): string {
  const [first, ...inner] = [...path.matchAll(/\d+/g)].map(([index]) => Number(index) + 1);
  if (input.type === 'list') return `Entry ${first}`;
  const part = /\.(\w+)$/.exec(path)?.[1];
  const item = { conditions: 'group', reply_rules: 'rule' }[input.type as string] ?? 'line';
  const where = inner.length > 0 ? `condition ${inner.at(-1)} in ${item} ${first}` : `${item} ${first}`;
  return `The ${part ?? 'entry'} of ${where}`;
}

/**
 * The API's messages speak of JSON bodies. Someone at a form knows an input by its label, and must not be told to put
 * quotation marks around a number.
 */
export function inFormWords(said: string, inputs: ActionInput[]): string {
  const message = said.startsWith('oauth') ? withOAuthLabels(said) : said;
  const subject = inputs.find(({ name }) => name === /^\w+/.exec(message)?.[0]);
  const place = PLACE.exec(message);
  const labelled = !subject
    ? message
    : place
      ? describePlace(place[1]!, subject) + message.slice(place[0].length)
      : subject.label + message.slice(subject.name.length);
  // A name of one word may as well be a word of the sentence, and what is quoted is the user's own text.
  const withLabels = (text: string) =>
    text.replace(/\b[a-z]+(_[a-z]+)+\b/g, (word) => inputs.find(({ name }) => name === word)?.label ?? word);
  return labelled
    .replace(/must be a quoted [^;]*/, (rule) => rule.replace('quoted ', '').replaceAll('"', ''))
    .replace(/; got nothing\.$/, '.')
    .split(QUOTED)
    .map((text, index) => (index % 2 === 0 ? withLabels(text) : text))
    .join('');
}
