/** Shares the sheet's width out among its columns, so that room goes first to what has to be read. */
import { useMemo } from 'preact/hooks';
import type { CellView, RowView } from '../../engine/views';
import { own } from '../../plugin/values';
import { cellText } from '../format';
import { type Step, useWorkflow } from '../workflow/context';
import { describeCell } from './cell';

export interface GridColumn {
  name: string;
  step?: Step;
}

/** A cell's padding and border. */
const PADDING_PX = 28;
const PILL_PX = 68;
/** A waiting cell's pill also has its place in the line. */
const POSITION_PX = 44;
const WIDEST_VALUE_PX = 240;
const WIDEST_RESULT_PX = 560;
/** Where room is short, a value and a piece of news are cut no narrower than these. */
const SQUEEZED_VALUE_PX = 150;
const SQUEEZED_NEWS_PX = 280;
/** News has two lines. It needs a little over half its length, since a line breaks only between words. */
const SHARE_ON_TWO_LINES = 0.6;

/** The widths that a column would take, from the most pressing need to the least. */
type Needs = [least: number, toRead: number, whole: number];

const ruler = document.createElement('canvas').getContext('2d')!;

function widthOf(text: string, weight = 400): number {
  ruler.font = `${weight} 13px Inter, system-ui, sans-serif`;
  return Math.ceil(ruler.measureText(text).width);
}

/** What went wrong and what a row waits for are news. What a step gave can be looked up in the row's dialog. */
export const hasNews = (cell: CellView): boolean =>
  Boolean(cell.error ?? cell.reason ?? cell.warning ?? cell.waiting_for);

function needsOf({ name, step }: GridColumn, rows: RowView[], sheetPx: number): Needs {
  const heading = Math.min(WIDEST_VALUE_PX, PADDING_PX + widthOf(name, 600));
  if (!step) {
    const widths = rows.map(({ inputs }) => PADDING_PX + widthOf(cellText(own(inputs, name))));
    const whole = Math.min(WIDEST_VALUE_PX, Math.max(heading, ...widths));
    const least = Math.min(SQUEEZED_VALUE_PX, whole);
    return [least, least, whole];
  }
  const cells = rows.flatMap(({ cells }) => cells[step.action_instance_id] ?? []);
  const least = Math.max(heading, PADDING_PX + PILL_PX);
  const widest = (some: CellView[], share: number) => {
    const widths = some.map((cell) => {
      const pill = PILL_PX + (cell.position === undefined ? 0 : POSITION_PX);
      return PADDING_PX + pill + Math.ceil(widthOf(cellText(describeCell(cell))) * share);
    });
    return Math.max(least, Math.min(WIDEST_RESULT_PX, sheetPx, Math.max(...widths)));
  };
  const toRead = widest(cells.filter(hasNews), SHARE_ON_TWO_LINES);
  return [Math.max(least, Math.min(toRead, SQUEEZED_NEWS_PX)), toRead, widest(cells, 1)];
}

/**
 * The width of each column, for a sheet that has `sheetPx` for them. The columns up to the last step share what is in
 * view. Until a run starts or ends, needs only grow, or the columns would jump about as rows scroll and move on.
 */
export function useColumnWidths(columns: GridColumn[], rows: RowView[], sheetPx: number): number[] {
  const { rows: counts } = useWorkflow().summary;
  // The rows in view can be a moment behind the counts.
  const isRunning = counts.running > 0 || rows.some(({ row_status }) => row_status === 'running');
  const seen = useMemo(() => new Map<string, Needs>(), [isRunning, sheetPx]);
  const needs = columns.map((column) => {
    const key = JSON.stringify([column.name, column.step?.action_instance_id]);
    const grown = needsOf(column, rows, sheetPx).map((px, tier) => Math.max(px, seen.get(key)?.[tier] ?? 0)) as Needs;
    seen.set(key, grown);
    return grown;
  });

  const inView = columns.findLastIndex(({ step }) => step) + 1;
  const widths = needs.map(([least, , whole], index) => (index < inView ? least : whole));
  const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

  function widen(roomPx: number, wanted: (index: number) => number): void {
    const lacking = widths.map((px, index) => Math.max(0, wanted(index) - px));
    const share = Math.max(0, Math.min(1, roomPx / (sum(lacking) || 1)));
    lacking.forEach((px, index) => (widths[index]! += Math.floor(px * share)));
  }
  const roomInView = () => sheetPx - sum(widths.slice(0, inView));
  widen(roomInView(), (index) => needs[index]![1]);
  widen(roomInView(), (index) => (columns[index]!.step ? 0 : needs[index]![2]));
  widen(roomInView(), (index) => needs[index]![2]);
  return widths;
}
