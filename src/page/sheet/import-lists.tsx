/** Rows of a file that need a word, each with the line at which it can be found. */
import { useState } from 'preact/hooks';
import type { Standing } from '../../engine/views';
import { slug } from '../../plugin/slug';
import { cellText, count } from '../format';
import { Notice } from '../ui/notice';
import { useWorkflow } from '../workflow/context';
import type { ReadFile } from './import-file';
import type { ImportProgress, KnownRow } from './import-rows';

const LISTED_AT_ONCE = 100;

const STANDINGS: Record<Standing, string> = {
  waiting: 'differs, and has yet to be sent',
  failed: 'differs, and had failed',
  filtered: 'differs, and had been filtered out',
  complete: 'differs, and had ended unsent',
  sent: 'differs, and has been sent',
  in_flight: 'differs, but is being sent, so it cannot change',
  may_have_arrived: 'differs, but may have arrived, so it cannot change',
  repeat: 'comes earlier in the file too',
  gone: 'belonged to an earlier row, and stays taken',
};

interface LinesProps<Row> {
  label: string;
  file: ReadFile;
  rows: Row[];
}

function Lines<Row extends { place: number }>(props: LinesProps<Row> & { describe: (row: Row) => string }) {
  const { label, file, rows, describe } = props;
  const [listed, setListed] = useState(LISTED_AT_ONCE);
  return (
    <ul class="file-lines" tabIndex={0} aria-label={label}>
      {rows.slice(0, listed).map((row) => (
        <li>
          <span class="muted">
            {file.isWorkbook ? 'Row' : 'Line'} {file.rows[row.place]!.line}:
          </span>{' '}
          {describe(row)}
        </li>
      ))}
      {rows.length > listed && (
        <li>
          <button class="small" onClick={() => setListed(listed * 4)}>
            Show more of the other {count(rows.length - listed)}
          </button>
        </li>
      )}
    </ul>
  );
}

export function KnownRows(props: LinesProps<KnownRow>) {
  const unique = useWorkflow().columns.find((column) => column.unique);
  function describe({ place, standing }: KnownRow): string {
    const entries = Object.entries(props.file.rows[place]!.values);
    const naming = unique ? entries.filter(([name]) => slug(name) === slug(unique.name)) : entries.slice(0, 2);
    const who = naming.map(([, value]) => cellText(value)).join(', ');
    return `${who} ${standing ? STANDINGS[standing] : 'is on the sheet already'}`;
  }
  return <Lines {...props} describe={describe} />;
}

export function LeftOut({ file, progress: { rejected, skipped } }: { file: ReadFile; progress: ImportProgress }) {
  // A correction that was not taken matters more than a row that is simply there already, so it comes first.
  const inOrder = [...skipped.filter(({ standing }) => standing), ...skipped.filter(({ standing }) => !standing)];
  return (
    <>
      {rejected.length > 0 && (
        <Notice tone="warning">
          These rows were left out:
          <Lines label="Rows with a faulty value" file={file} rows={rejected} describe={({ message }) => message} />
        </Notice>
      )}
      {skipped.length > 0 && (
        <div class="field">
          <h3>Skipped duplicates</h3>
          <KnownRows label="Skipped duplicates" file={file} rows={inOrder} />
        </div>
      )}
    </>
  );
}
