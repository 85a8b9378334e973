/**
 * Finds the tokens that someone has typed into a call. A token is known by its name, such as `X-Api-Key`, or by its
 * look. In doubt a text counts as one: that costs its owner a variable, where a token that is missed ends up in git.
 */

/** Gives what stands in a token's place. `name` is that of the header, parameter or key that holds it. */
export type Replace = (token: string, name: string) => string;

const wordsOf = (name: string) =>
  name
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/[^a-z]+/g, ' ')
    .trim();

const CREDENTIAL =
  /(token|secret|password|passwd|passphrase|passcode|apikey|authori[sz]ation|authentication|cookie|credentials?|\b(o?auth|bearer|jwt|pass|pwd?|pin))( (value|hash|code))?$/;
const SECRET_KEY =
  /\b(api|access|secret|private|auth|subscription|licen[cs]e|app|application|client|write|master) ?key$/;
/** In a body these words have everyday meanings, as in `sort_key` or the `signature` of an email. */
const CREDENTIAL_OUTSIDE_BODY = /(?<!(idempotency|sort|partition) )(key|signature|\bsig|\bappid|session( ?id)?)$/;

export function namesCredential(name: string, isInBody: boolean): boolean {
  const words = wordsOf(name);
  return CREDENTIAL.test(words) || SECRET_KEY.test(words) || (!isInBody && CREDENTIAL_OUTSIDE_BODY.test(words));
}

/** The id of a list or the name of a model can look random, and opens nothing. */
export const namesId = (name: string): boolean => /\b((uu|gu)?ids?|model)$/.test(wordsOf(name));

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;
const MIN_RANDOM_LENGTH = 16;

/** Names such as `createContactBatchV2` seldom go from one kind of character to another, except to start a word. */
function looksRandom(text: string): boolean {
  if (text.length < MIN_RANDOM_LENGTH) return false;
  const changes = text.match(/[a-z](?=\d|[A-Z](?![a-z]{3}))|[A-Z](?=\d)|\d(?=[A-Za-z])/g)?.length ?? 0;
  const hasLongMix = text
    .split(/[^A-Za-z\d]/)
    .some((piece) => piece.length >= MIN_RANDOM_LENGTH && /\d[A-Za-z]/.test(piece) && /[A-Za-z]\d/.test(piece));
  return UUID.test(text) || hasLongMix || changes >= Math.min(text.length / 6, 4);
}

/** Keys that start so are tokens however plain the rest of them is. */
const KNOWN_START = /^([sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|shpat_|AKIA|AIza|eyJ|SG\.)[\w.-]{12}/;

const isToken = (word: string) => KNOWN_START.test(word) || looksRandom(word);

/** The characters of base64 and of a JWT. In a URL a slash ends a word, and in other text it does not. */
const WORD = /[\w+/-]+(?:\.[\w+/-]+)*={0,2}/g;
const URL_WORD = /[\w-]+(?:[.:][\w-]+)*/g;
const URL = /(https?:\/\/[^\s"'<>]*)/i;
/** `password=…`, as in a query or a form. */
const ASSIGNMENT = /((?<![\w.-])([\w.-]{1,100})=)([^&#;"'\s][^&#;"\s]*)/g;
/** `"password": "…"` in JSON that was typed as text, and the like in GraphQL or an attribute of XML. */
const QUOTED = /((?<![\w.-])([\w.-]{1,100})["']?\s{0,9}[:=]\s{0,9}(["']))((?:\\.|(?!\3)[^\\])+)/g;
/** `<Password>…</Password>`. It is known by its closing tag, since the opening one may hold a URL. */
const ELEMENT = />([^<>]+)(?=<\/(?:[\w.-]{1,100}:)?([\w.-]{1,100})>)/g;
/** In the addresses that rowgate itself hands out, the token's place is known. */
const OWN_ADDRESS = /(\/(?:intake|proxy)\/[^/]+\/)([\w-]{32,})/g;
/** Whoever knows a webhook's address can post to it, and some of these are too short to look random. */
const WEBHOOK = /^https?:\/\/(?:(?:web)?hooks?\.|.*\/(?:web)?hooks?\/)/i;
const WEBHOOK_WORD = /^(?=.*\d)(?=.*[a-z]).{6}/i;

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Runs `change` over the parts of a text that are no references, such as those which an earlier pass has put in. */
export function inTypedParts(template: string, change: (typed: string) => string): string {
  return template
    .split(/(\{\{\{\{|\{\{[^{}]*\}\})/)
    .map((part, index) => (index % 2 === 0 ? change(part) : part))
    .join('');
}

const replaceIn = (template: string, pattern: RegExp, change: (...match: string[]) => string) =>
  inTypedParts(template, (typed) => typed.replace(pattern, change));

/** A reference in a URL is percent-encoded when it is filled in, so `replace` is given each token decoded. */
export function replaceInUrl(url: string, name: string, replace: Replace): string {
  const [, start = '', user = '', address = '', query = ''] = /^(https?:\/\/)?([^/?#]*@)?([^?#]*)(.*)$/is.exec(url)!;
  const isWebhook = WEBHOOK.test(start + address);
  const hideAddress = (hide: Replace) => {
    const [, host = '', path = ''] = /^([^/]*)(.*)$/s.exec(address)!;
    const withoutOwn = replaceIn(path, OWN_ADDRESS, (_, before, token) => before + hide(token, name));
    const isSecret = (word: string) => isToken(word) || (isWebhook && WEBHOOK_WORD.test(word));
    return (
      replaceIn(host, /[\w-]+/g, (label) => (looksRandom(label) ? hide(label, name) : label)) +
      replaceIn(withoutOwn, /[^/]+/g, (segment) =>
        segment.match(URL_WORD)?.some(isSecret) ? hide(decoded(segment), name) : segment,
      )
    );
  };
  // A webhook's address is handed out whole, so it is kept as one secret, where no row fills in a part of it.
  if (start && !url.includes('{{') && hideAddress(() => '') !== address) return replace(url, name);

  const login = replaceIn(user, /[^:@]+/g, (part) => replace(decoded(part), 'login'));
  const parameters = query.replace(/([?&#;])(?:([^=&#;]*)=)?([^&#;]*)/g, (_, mark: string, key = '', value: string) => {
    const isSecret = (typed: string) =>
      namesCredential(key as string, false) ? typed !== '' : !namesId(key as string) && hasToken(decoded(typed));
    const hide = (typed: string) => replace(decoded(typed.replaceAll('+', ' ')), (key as string) || name);
    return `${mark}${key && `${key}=`}${inTypedParts(value, (typed) => (isSecret(typed) ? hide(typed) : typed))}`;
  });
  return start + login + hideAddress(replace) + parameters;
}

/** Replaces the values that a text itself gives the name of a credential. */
function replaceNamed(text: string, replace: Replace): string {
  const inQuotes = replaceIn(
    text,
    QUOTED,
    (_, before, key, _quote, value) =>
      before + (namesCredential(key, true) ? replace(value, key) : replaceNamed(value, replace)),
  );
  const inElements = replaceIn(inQuotes, ELEMENT, (whole, value, key) =>
    namesCredential(key, true) && value.trim() !== '' ? `>${replace(value, key)}` : whole,
  );
  return replaceIn(inElements, ASSIGNMENT, (whole, before, key, value) =>
    namesCredential(key, true) ? before + replace(value, key) : whole,
  );
}

/** For a value whose name does not say that it is a token. */
export function replaceInText(text: string, name: string, replace: Replace): string {
  const inUrl = (url: string) => replaceInUrl(url, name, replace);
  const inWords = (part: string) => {
    const withScheme = replaceIn(
      replaceNamed(part, replace),
      /\b(Bearer )([\w+/=.~-]{12,})/g,
      (_, scheme, token) => scheme + replace(token, name),
    );
    return replaceIn(withScheme, WORD, (word) => (isToken(word) ? replace(word, name) : word));
  };
  return text
    .split(URL)
    .map((part, index) => (index % 2 === 0 ? inWords(part) : inUrl(part)))
    .join('');
}

export const hasToken = (text: string): boolean => replaceInText(text, '', () => '') !== text;

/** For a value whose name says that it is a token. The scheme, such as `Bearer`, stays. */
export function replaceCredential(value: string, name: string, replace: Replace): string {
  const schemes = /authorization$/i.test(name) ? /^[A-Za-z][A-Za-z-]{1,19} +(?=\S)/ : /^(Bearer|Basic|Token) +(?=\S)/i;
  const scheme = schemes.exec(value)?.[0] ?? '';
  const rest = value.slice(scheme.length);
  if (!rest.includes('{{')) return rest.trim() === '' ? value : scheme + replace(rest, name);
  // Beside a reference, as in `sid={{login.sid}}; key=abcd`, a word before `=` is only a label.
  const word = /([^\s;,:="]+)(=(?!=|[\s;,])|=*)/g;
  const isLabel = (text: string, equals: string) => equals === '=' && !isToken(text);
  return (
    scheme +
    replaceIn(rest, word, (whole, text, equals) =>
      text.length < 4 || isLabel(text, equals) ? whole : replace(whole, name),
    )
  );
}
