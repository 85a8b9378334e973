/** Gives a body as JSON would have it, so that one set of rules reads an error in any format. */
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { XMLParser } from 'fast-xml-parser';
import { isRecord } from '../../plugin/values';

/** Errors are short. A caller that passes replies on need not keep back more than this. */
export const MAX_JUDGED_BYTES = 64 * 1024;

export const JSON_TYPE = /^[^;]*[/+-]json(-[\d.]+)?\s*(;|$)/i;
export const XML_TYPE = /^(text|application)\/([^;]*\+)?xml\s*(;|$)/i;
export const STREAM_TYPE = /^text\/event-stream/i;

const xml = new XMLParser({
  ignorePiTags: true,
  ignoreDeclaration: true,
  removeNSPrefix: true,
  parseTagValue: false,
  // Any other attribute would make an empty element, such as `<errors type="array"/>`, look like an error.
  ignoreAttributes: (name) => !/^(code|status|message|id|ok|success)$/i.test(name),
  attributeNamePrefix: '',
  // An element's own text is read as its message, and no tag can have this name.
  textNodeName: '#message',
});

/** A web page is no API's error, and a DOCTYPE can declare entities that grow without bound. */
const isPlainXml = (text: string) =>
  text.length <= MAX_JUDGED_BYTES && /^\s*</.test(text) && !/<!doctype|<html/i.test(text);

/** The root element stands for JSON's outer braces, unless it is itself the error. */
function fromXml(text: string): unknown {
  const document: unknown = xml.parse(text);
  const [name, content] = Object.entries(document as object)[0] as [string, unknown];
  return isRecord(content) && !/^errors?$/i.test(name) ? content : document;
}

export function firstEventOf(text: string): EventSourceMessage | undefined {
  let first: EventSourceMessage | undefined;
  createParser({ onEvent: (event) => void (first ??= event) }).feed(text.slice(0, MAX_JUDGED_BYTES));
  return first;
}

function fromStream(text: string): unknown {
  // A server that gives up may not end its only event with a blank line.
  const { event, data } = firstEventOf(`${text}\n\n`) ?? { data: text };
  const body = parseBody(data);
  return event === 'error' && !(isRecord(body) && body.error) ? { error: body } : body;
}

/** Text in no known format stays as it is. */
export function parseBody(text: string, contentType = ''): unknown {
  try {
    if (STREAM_TYPE.test(contentType) && !/^\s*[{[]/.test(text)) return fromStream(text);
    return isPlainXml(text) ? fromXml(text) : JSON.parse(text);
  } catch {
    return text;
  }
}

/** AWS may name the error in a header alone, as in `ThrottlingException:http://internal.amazon.com/`. */
export function withErrorHeader(body: unknown, headers: Map<string, string>): unknown {
  const code = headers.get('x-amzn-errortype')?.split(':')[0];
  return code ? { errors: [{ code }, body] } : body;
}
