import type { RowView } from '../../engine/views';
import type { Tally } from './strict-api';

const FIRST_ROWS_SHOWN = 5;

export interface Outcome extends Tally {
  rows: RowView[];
}

const countComplete = (rows: RowView[]) => rows.filter((row) => row.row_status === 'complete').length;

export const isFlawless = ({ refused, rows }: Outcome): boolean => refused === 0 && countComplete(rows) === rows.length;

export function describeOutcome({ calls, refused, busiestSecond, rows }: Outcome): string {
  return (
    `  ${calls} calls, ${refused} refused with 429, ${busiestSecond} in the busiest second; ` +
    `${countComplete(rows)} of ${rows.length} rows delivered`
  );
}

/** The first releases and the last, each with its distance from the one before. */
export function describeReleases(rows: RowView[], limiterId: string): string {
  const times = rows.map((row) => row.cells[limiterId]?.outputs?.released_at as string | undefined);
  const gapsMs = times.slice(1).map((time, index) => Date.parse(time ?? '') - Date.parse(times[index] ?? ''));
  const lines = rows.map((row, index) => {
    const gap = index > 0 && times[index] ? `+${gapsMs[index - 1]} ms` : '';
    return `  ${String(row.inputs.email).padEnd(20)}${times[index] || 'not released'}  ${gap}`.trimEnd();
  });
  return [
    `  ${'row'.padEnd(20)}released_at`,
    ...lines.slice(0, FIRST_ROWS_SHOWN),
    '  ...',
    ...lines.slice(-1),
    `  smallest gap: ${Math.min(...gapsMs.filter(Number.isFinite))} ms`,
  ].join('\n');
}
