import type { ComponentChildren } from 'preact';
import { Notice } from './notice';

interface ChangedElsewhereProps {
  what: string;
  /** Of the fields that differ. */
  labels: string[];
  keepTheirs: () => void;
  saveMine: () => void;
  /** What saving would do to the other change. */
  children: ComponentChildren;
}

/** For a form whose settings were saved by someone else while it was being edited. */
export function ChangedElsewhere({ what, labels, keepTheirs, saveMine, children }: ChangedElsewhereProps) {
  return (
    <Notice tone="error">
      <p>
        <strong>
          This {what} was changed elsewhere while you were editing{labels.length > 0 && `: ${labels.join(', ')}`}.
        </strong>{' '}
        {children}
      </p>
      <div class="line choices">
        <button type="button" class="small" onClick={keepTheirs}>
          Discard my edits
        </button>
        <button type="button" class="small" onClick={saveMine}>
          Save mine anyway
        </button>
      </div>
    </Notice>
  );
}
