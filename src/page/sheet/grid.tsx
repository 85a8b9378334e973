import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ColumnView, RowView } from '../../engine/views';
import { cellText, count } from '../format';
import { ErrorNotice } from '../ui/notice';
import { type Step, useWorkflow } from '../workflow/context';
import { describeCell, StatusPill } from './cell';
import { PAGE_SIZE, type RowsWanted, useRowPages } from './row-pages';

/** The same as `--row-height` in sheet.css. */
const ROW_HEIGHT_PX = 36;
/** Browsers cap an element's height. Past this, a pixel of scrolling stands for more than a pixel of rows. */
const MAX_SCROLL_PX = 8_000_000;
/** A narrower sheet has room for one column before the steps, and not two. */
const NARROW_PX = 700;

/** Row ids, or all the rows that match, in view or not. */
export type Selection = string[] | 'all';

interface GridProps {
  wanted: RowsWanted;
  /** Unknown until a search has ended. */
  total?: number;
  selection: Selection;
  onSelect: (selection: Selection) => void;
  onFound: (total: number) => void;
  onOpen: (rowId: string) => void;
}

/** Home and End jump. The browser would glide there, load rows that nobody sees, and can be interrupted on the way. */
function jumpToEdge(event: KeyboardEvent & { currentTarget: HTMLElement }): void {
  if (event.key !== 'Home' && event.key !== 'End') return;
  event.preventDefault();
  event.currentTarget.scrollTop = event.key === 'End' ? event.currentTarget.scrollHeight : 0;
}

/** The first columns should say who a row is. A template makes the column of time zones before any other. */
function zonesLast(columns: ColumnView[], steps: Step[]): ColumnView[] {
  const isZone = ({ reference }: ColumnView) => Number(steps.some(({ inputs }) => inputs.row_timezone === reference));
  return columns.toSorted((a, b) => isZone(a) - isZone(b));
}

/** The sheet. One screenful of table stays in place over a tall empty box, and scrolling chooses the rows it shows. */
export function Grid({ wanted, total: knownTotal, selection, onSelect, onFound, onOpen }: GridProps) {
  const { steps, columns, isStale } = useWorkflow();
  const total = knownTotal ?? 0;
  const box = useRef<HTMLDivElement>(null);
  const [{ widthPx, heightPx }, setSize] = useState({ widthPx: 0, heightPx: 0 });
  const [scrollPx, setScrollPx] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setSize({ widthPx: box.current!.clientWidth, heightPx: box.current!.clientHeight });
    const observer = new ResizeObserver(measure);
    measure();
    observer.observe(box.current!);
    return () => observer.disconnect();
  }, []);

  const shown = Math.min(total, Math.max(1, Math.floor(heightPx / ROW_HEIGHT_PX) - 1));
  const travelPx = Math.min(MAX_SCROLL_PX, (total - shown) * ROW_HEIGHT_PX);
  const first = travelPx === 0 ? 0 : Math.round(Math.min(1, Math.max(0, scrollPx / travelPx)) * (total - shown));
  const indexes = Array.from({ length: shown }, (_, offset) => first + offset);

  // A little beyond the screen is loaded too, so that slow scrolling meets no blank rows.
  const near = [Math.max(0, first - 10), ...indexes, first + shown + 10];
  const pages = [...new Set(near.map((index) => Math.floor(index / PAGE_SIZE)))];
  const { data, error } = useRowPages(wanted, pages, onFound);

  const chosen = selection === 'all' ? [] : selection;
  const toggle = (id: string) =>
    onSelect(chosen.includes(id) ? chosen.filter((other) => other !== id) : [...chosen, id]);

  /** Steps come after the first columns, so that results are in view however wide the file was. */
  const arrange = (ofColumn: (name: string) => VNode, ofStep: (step: Step) => VNode) =>
    zonesLast(columns, steps)
      .map(({ name }) => ofColumn(name))
      .toSpliced(widthPx < NARROW_PX ? 1 : 2, 0, ...steps.map(ofStep));

  const cellsOf = (row: RowView) =>
    arrange(
      (name) => {
        const text = Object.hasOwn(row.inputs, name) ? cellText(row.inputs[name]) : '';
        return <td title={text}>{text}</td>;
      },
      ({ action_instance_id }) => {
        const cell = row.cells[action_instance_id];
        const text = cell && cellText(describeCell(cell));
        const status = cell?.status ?? (row.row_status === 'pending' && 'pending');
        return (
          <td class="result" title={text}>
            {status && <StatusPill status={status} cell={cell} />} {text}
          </td>
        );
      },
    );

  return (
    <>
      {!isStale && <ErrorNotice error={error} />}
      <div
        class="grid card"
        ref={box}
        tabIndex={0}
        role="region"
        aria-label="Rows"
        onKeyDown={jumpToEdge}
        onScroll={(event) => setScrollPx(event.currentTarget.scrollTop)}
      >
        <div style={{ height: `calc(100% + ${travelPx}px)` }}>
          <table aria-rowcount={total + 1}>
            <thead>
              <tr aria-rowindex={1}>
                <th class="pick">
                  <input
                    type="checkbox"
                    aria-label="Select all rows that match"
                    checked={selection === 'all'}
                    disabled={total === 0}
                    onChange={() => onSelect(selection === 'all' ? [] : 'all')}
                  />
                </th>
                <th class="number">#</th>
                {arrange(
                  (name) => (
                    <th>{name}</th>
                  ),
                  ({ title, limiter }) => (
                    <th class={limiter ? 'result roomy' : 'result'}>{title}</th>
                  ),
                )}
              </tr>
            </thead>
            <tbody>
              {indexes.map((index) => {
                const row = data?.get(Math.floor(index / PAGE_SIZE))?.[index % PAGE_SIZE];
                return (
                  <tr aria-rowindex={index + 2} onClick={() => row && onOpen(row.row_id)}>
                    <td class="pick" onClick={(event) => event.stopPropagation()}>
                      {row && (
                        <input
                          type="checkbox"
                          aria-label={`Select row ${count(index + 1)}`}
                          checked={selection === 'all' || chosen.includes(row.row_id)}
                          disabled={selection === 'all'}
                          onChange={() => toggle(row.row_id)}
                        />
                      )}
                    </td>
                    <th class="number" scope="row">
                      <button aria-label={`Open row ${count(index + 1)}`}>{count(index + 1)}</button>
                    </th>
                    {row ? cellsOf(row) : <td colSpan={columns.length + steps.length} />}
                  </tr>
                );
              })}
            </tbody>
          </table>
          {knownTotal === 0 && (
            <p class="empty">{wanted.selector.search ? 'No row matches the search.' : 'No row has this status now.'}</p>
          )}
        </div>
      </div>
    </>
  );
}
