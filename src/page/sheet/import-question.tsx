/** What an import asks when the sheet knows some of the file's rows. */
import type { OnDuplicate, Standing } from '../../engine/views';
import { count, countOf } from '../format';
import { Options } from '../ui/options';
import { KnownRows } from './import-lists';
import type { ReadFile } from './import-file';
import type { Comparison, KnownRowsChoice } from './import-rows';

const UNSENT: Standing[] = ['waiting', 'failed', 'filtered', 'complete'];

const countWith = ({ differing }: Comparison, standings: Standing[]) =>
  differing.filter(({ standing }) => standings.includes(standing!)).length;

const verbFor = (rows: number, one: string, many: string) => `${count(rows)} ${rows === 1 ? one : many}`;

/** Whether the answer would make a difference. */
export const needsAnswer = (comparison: Comparison): boolean =>
  comparison.hasUnique ? countWith(comparison, [...UNSENT, 'sent']) > 0 : comparison.known > 0;

/** Nobody is sent twice by it. For rows that differ there is none, since only the user knows which values are right. */
export const usualAnswer = ({ hasUnique }: Comparison): KnownRowsChoice | undefined =>
  hasUnique ? undefined : { skip_same: true };

interface QuestionProps {
  file: ReadFile;
  comparison: Comparison;
  answer?: KnownRowsChoice;
  onAnswer: (answer: KnownRowsChoice) => void;
}

export function ImportQuestion(props: QuestionProps) {
  return props.comparison.hasUnique ? <RowsThatDiffer {...props} /> : <SameRows {...props} />;
}

function RowsThatDiffer({ file, comparison, answer, onAnswer }: QuestionProps) {
  const { known, differing } = comparison;
  const [unsent, sent] = [countWith(comparison, UNSENT), countWith(comparison, ['sent'])];
  return (
    <>
      <p>
        The sheet has {count(known)} of the file’s {countOf(file.rows.length, 'row')} already, and{' '}
        <strong>{verbFor(differing.length, 'has', 'have')} other values</strong> in the file.
      </p>
      <KnownRows label="Rows that differ" file={file} rows={differing} />
      <Options<OnDuplicate>
        legend="Which values should count?"
        value={answer?.on_duplicate}
        onChange={(on_duplicate) => onAnswer({ on_duplicate })}
        options={[
          { value: 'skip', label: 'Keep the sheet’s values', detail: 'No row changes. New rows are added.' },
          {
            value: 'update',
            label: 'Take the file’s values, except for rows that were sent',
            detail: `${verbFor(unsent, 'row changes', 'rows change')}. Nobody is contacted twice.`,
          },
          {
            value: 'resend',
            label: 'Take the file’s values, and send the sent rows again',
            detail:
              `${verbFor(unsent + sent, 'row changes', 'rows change')}. ` +
              (sent === 0
                ? 'None of them was sent, so this does the same.'
                : `${verbFor(sent, 'was', 'were')} sent, and will go out a second time when you run the sheet.`),
          },
        ]}
      />
    </>
  );
}

function SameRows({ file, comparison: { known, fresh }, answer, onAnswer }: QuestionProps) {
  return (
    <>
      <p>
        <strong>
          {count(known)} of the file’s {countOf(file.rows.length, 'row')}
        </strong>{' '}
        {known === 1 ? 'is' : 'are'} on the sheet already with the same values, sent or still waiting.
      </p>
      <Options
        legend="Which rows should be added?"
        value={answer?.skip_same}
        onChange={(skip_same) => onAnswer({ skip_same })}
        options={[
          {
            value: true,
            label: fresh === 0 ? 'None, since no row is new' : `Only the ${countOf(fresh, 'new row')}`,
            detail: 'A row counts as new if any of its values differs.',
          },
          {
            value: false,
            label: known + fresh === 1 ? 'The row, once more' : `All ${countOf(known + fresh, 'row')}`,
            detail: `${countOf(known, 'row')} will go out a second time when you run the sheet.`,
          },
        ]}
      />
    </>
  );
}
