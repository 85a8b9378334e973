import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ColumnView, RowSelector, RowView } from '../../engine/views';
import { cellText, count } from '../format';
import { ErrorNotice } from '../ui/notice';
import { type Step, useWorkflow } from '../workflow/context';
import { describeCell, StatusPill } from './cell';
import { type GridColumn, hasNews, useColumnWidths } from './column-widths';
import { PAGE_SIZE, useRowPages } from './row-pages';
import type { Selection } from './selection';

/** The same as `--row-height` in sheet.css. */
const ROW_HEIGHT_PX = 36;
/** Browsers cap an element's height. Past this, a pixel of scrolling stands for more than a pixel of rows. */
const MAX_SCROLL_PX = 8_000_000;
/** A narrower sheet has room for one column before the steps, and not two. */
const NARROW_PX = 700;
const PICK_PX = 36;

interface GridProps {
  selector: RowSelector;
  /** Unknown until a search has ended. */
  total?: number;
  selection: Selection;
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

function Cell({ row, column: { name, step } }: { row: RowView; column: GridColumn }) {
  if (!step) {
    const text = Object.hasOwn(row.inputs, name) ? cellText(row.inputs[name]) : '';
    return <td title={text}>{text}</td>;
  }
  const cell = row.cells[step.action_instance_id];
  const text = cell && cellText(describeCell(cell));
  const status = cell?.status ?? (row.row_status === 'pending' && 'pending');
  return (
    <td class="result" title={text}>
      <div class="line">
        {status && <StatusPill status={status} cell={cell} />}{' '}
        <span class={cell && hasNews(cell) ? 'news' : 'clip'}>{text}</span>
      </div>
    </td>
  );
}

/** The sheet. One screenful of table stays in place over a tall empty box, and scrolling chooses the rows it shows. */
export function Grid({ selector, total: knownTotal, selection, onFound, onOpen }: GridProps) {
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
  const { data, error } = useRowPages(selector, pages, onFound);

  const rows = indexes.map((index) => data?.get(Math.floor(index / PAGE_SIZE))?.[index % PAGE_SIZE]);
  const loaded = rows.filter((row) => row !== undefined);

  // Steps come after the first columns, so that results are in view however wide the file was.
  const arranged = zonesLast(columns, steps)
    .map(({ name }): GridColumn => ({ name }))
    .toSpliced(widthPx < NARROW_PX ? 1 : 2, 0, ...steps.map((step) => ({ name: step.title, step })));
  const numberPx = 20 + 8 * count(Math.max(total, loaded.at(-1)?.row_number ?? 0, 10)).length;
  const widths = useColumnWidths(arranged, loaded, widthPx - PICK_PX - numberPx);
  const isAllTicked = selection.size === total && total > 0;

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
                <th class="pick" style={{ width: `${PICK_PX}px` }}>
                  <input
                    type="checkbox"
                    aria-label="Select all rows that match"
                    checked={isAllTicked}
                    indeterminate={selection.size > 0 && !isAllTicked}
                    disabled={total === 0}
                    onChange={() => selection.reset(!isAllTicked)}
                  />
                </th>
                <th class="number" style={{ width: `${numberPx}px` }}>
                  #
                </th>
                {arranged.map(({ name, step }, index) => (
                  <th class={step && 'result'} title={name} style={{ width: `${widths[index]}px` }}>
                    {name}
                  </th>
                ))}
                <td class="spare" aria-hidden="true" />
              </tr>
            </thead>
            <tbody>
              {rows.map((row, offset) => (
                <tr aria-rowindex={first + offset + 2} onClick={() => row && onOpen(row.row_id)}>
                  {row && (
                    <>
                      <td class="pick" onClick={(event) => event.stopPropagation()}>
                        <input
                          type="checkbox"
                          aria-label={`Select row ${count(row.row_number)}`}
                          checked={selection.has(row.row_id)}
                          onChange={() => selection.toggle(row.row_id)}
                        />
                      </td>
                      <th class="number" scope="row">
                        <button aria-label={`Open row ${count(row.row_number)}`}>{count(row.row_number)}</button>
                      </th>
                      {arranged.map((column) => (
                        <Cell row={row} column={column} />
                      ))}
                    </>
                  )}
                  <td class="spare" aria-hidden="true" colSpan={row ? 1 : arranged.length + 3} />
                </tr>
              ))}
            </tbody>
          </table>
          {knownTotal === 0 && (
            <p class="empty">{selector.search ? 'No row matches the search.' : 'No row has this status now.'}</p>
          )}
        </div>
      </div>
    </>
  );
}
