import { lengthKind, readLength } from '../../src/plugin/length';

export function windowMs(window: string): number {
  return readLength(window)?.ms ?? NaN;
}

export const windowKind = lengthKind('500ms, 1s, 1min, 2h or 1d');
