/** The true costs that a reply states, in one piece of JSON or over the events of a stream. */
import { createParser } from 'eventsource-parser';
import type { Cost } from '../../plugin/action';
import { readOutput } from '../../plugin/references';
import { isRecord, toNumber, toText, type Values } from '../../plugin/values';
import type { Units } from './rules';

/** Keeps the last amount at each path of `read_from`. A stream gives running totals, and not all in one event. */
export class StatedCosts {
  readonly paths: string[];
  private readonly amounts = new Map<string, number>();

  constructor(private readonly units: Units) {
    this.paths = Object.values(units).flatMap(({ readFrom = [] }) => readFrom);
  }

  note(json: unknown): void {
    if (typeof json !== 'object' || json === null) return;
    for (const path of this.paths) {
      const value = readOutput(json as Values, path);
      const amount = typeof value === 'number' || typeof value === 'string' ? toNumber(toText(value)) : undefined;
      if (amount !== undefined && amount >= 0) this.amounts.set(path, amount);
    }
  }

  /** The amounts at a unit's paths are added. */
  get costs(): Cost | undefined {
    const entries = Object.entries(this.units).flatMap(([unit, { readFrom = [] }]): [string, number][] => {
      const amounts = readFrom.flatMap((path) => this.amounts.get(path) ?? []);
      const sum = amounts.reduce((total, amount) => total + amount, 0);
      return amounts.length > 0 ? [[unit, Math.min(sum, Number.MAX_VALUE)]] : [];
    });
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
}

/** Ends a stream's last line and its last event, which a server may leave open. */
export const END_OF_STREAM = '\n\n';

/** Takes the text of server-sent events or of JSON lines, piece by piece. `onEvent` is called after each of them. */
export function streamReader(stated: StatedCosts, onEvent?: () => void): (text: string) => void {
  const note = (data: string) => {
    onEvent?.();
    try {
      const event: unknown = JSON.parse(data);
      // OpenAI's Responses wrap the reply in `response`, and Anthropic wraps it in `message`.
      if (isRecord(event)) for (const part of [event.message, event.response, event]) stated.note(part);
    } catch {
      // Not every event is JSON: OpenAI's last one is `[DONE]`.
    }
  };
  const events = createParser({ onEvent: ({ data }) => note(data) });
  let line = '';
  return (text) => {
    const [first, ...later] = text.split('\n');
    line += first;
    for (const next of later) {
      if (/^\s*\{/.test(line)) note(line);
      else events.feed(`${line}\n`);
      line = next;
    }
  };
}

/** `reply` is parsed JSON, or else the text of a whole stream. */
export function readCosts(units: Units, reply: unknown): Cost | undefined {
  const stated = new StatedCosts(units);
  if (stated.paths.length === 0) return undefined;
  if (typeof reply === 'string') streamReader(stated)(reply + END_OF_STREAM);
  else stated.note(reply);
  return stated.costs;
}
