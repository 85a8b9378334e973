/** A sample reply, as lines that can be clicked. */
import { parseKeepingIds } from '../../plugin/long-numbers';
import { MAX_NESTING } from '../../plugin/values';

/** Enough of a sample to find one's way in. A path to anything else can be typed. */
const MAX_LINES = 300;
const ITEMS_OF_A_LIST = 3;
const SHOWN_CHARACTERS = 120;

interface Line {
  path: string[];
  value: unknown;
}

export const isBranch = (value: unknown): value is object => typeof value === 'object' && value !== null;

export function linesOf(value: unknown, path: string[] = [], lines: Line[] = []): Line[] {
  if (!isBranch(value) || path.length === MAX_NESTING) return lines;
  for (const [key, item] of Object.entries(Array.isArray(value) ? value.slice(0, ITEMS_OF_A_LIST) : value)) {
    if (lines.length === MAX_LINES) break;
    lines.push({ path: [...path, key], value: item });
    linesOf(item, [...path, key], lines);
  }
  return lines;
}

export function readSample(text: string): unknown {
  try {
    return parseKeepingIds(text);
  } catch {
    return undefined;
  }
}

interface SampleLinesProps {
  lines: Line[];
  label: string;
  /** What a click does, for a screen reader. */
  verb: string;
  isChosen: (path: string[]) => boolean;
  /** Without it, every line can be clicked. */
  canChoose?: (path: string[]) => boolean;
  onClick: (path: string[]) => void;
}

export function SampleLines({ lines, label, verb, isChosen, canChoose = () => true, onClick }: SampleLinesProps) {
  return (
    <div class="sample" role="group" aria-label={label}>
      {lines.map(({ path, value }) => (
        <button
          type="button"
          aria-label={`${verb} ${path.join('.')}`}
          aria-pressed={isChosen(path)}
          aria-disabled={!canChoose(path)}
          style={{ paddingLeft: `${path.length * 14 - 4}px` }}
          onClick={() => canChoose(path) && onClick(path)}
        >
          {path.at(-1)}
          {!isBranch(value) && <span class="muted">{JSON.stringify(value).slice(0, SHOWN_CHARACTERS)}</span>}
        </button>
      ))}
    </div>
  );
}
