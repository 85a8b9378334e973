import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useTask } from '../hooks';
import { IconButton } from './icon';
import { ErrorNotice } from './notice';
import { type Option, Options } from './options';

interface DialogProps {
  title: string;
  wide?: boolean;
  /** Keeps the dialog open, for work whose outcome the user must see. */
  busy?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

/** Modal for as long as it is rendered. The browser traps the focus, and gives it back on closing. */
export function Dialog({ title, wide, busy, onClose, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = element.current!;
    dialog.showModal();
    return () => dialog.close();
  }, []);
  return (
    <dialog
      ref={element}
      class={wide ? 'wide' : undefined}
      aria-labelledby={titleId}
      onCancel={(event) => {
        // A dismissed file chooser sends a `cancel` that bubbles up to here.
        if (event.target !== element.current) return;
        event.preventDefault();
        if (!busy) onClose();
      }}
      // A browser closes a dialog at the second Escape, whatever the page answered to the first.
      onClose={() => element.current?.showModal()}
    >
      <header class="line">
        <h2 id={titleId} class="grow">
          {title}
        </h2>
        <IconButton icon="close" label="Close" disabled={busy} onClick={onClose} />
      </header>
      <div class="stack">{children}</div>
    </dialog>
  );
}

export interface Question {
  title: string;
  consequence: string;
  /** Listed under the consequence. */
  points?: string[];
  /** A further question, whose answer goes to `act`. It starts at its first option. */
  choice?: { legend: string; options: Option<boolean | undefined>[] };
  /** The confirming button's text. */
  verb?: string;
  /** With nothing to do, the dialog only tells. */
  act?: (answer?: boolean) => Promise<unknown>;
  /** A milder way to go on. */
  alternative?: Required<Pick<Question, 'verb' | 'act'>>;
}

/** Asks before something that cannot be undone. */
export function Confirm(props: { question: Question; onClose: () => void }) {
  // A question that follows another starts afresh, with the focus on its harmless button.
  return <Asking key={props.question.title + props.question.consequence} {...props} />;
}

function Asking({ question, onClose }: Parameters<typeof Confirm>[0]) {
  const task = useTask();
  const { points = [], choice, act, alternative } = question;
  const [answer, setAnswer] = useState(choice?.options[0]?.value);
  return (
    <Dialog title={question.title} busy={task.busy} onClose={onClose}>
      <p>{question.consequence}</p>
      {points.length > 0 && (
        <ul class="points">
          {points.map((point) => (
            <li>{point}</li>
          ))}
        </ul>
      )}
      {choice && <Options {...choice} value={answer} disabled={task.busy} onChange={setAnswer} />}
      <ErrorNotice error={task.error} />
      <footer class="line end">
        <button autofocus disabled={task.busy} onClick={onClose}>
          {act ? 'Cancel' : 'OK'}
        </button>
        {alternative && (
          <button aria-disabled={task.busy} onClick={() => task.start(() => alternative.act(answer).then(onClose))}>
            {alternative.verb}
          </button>
        )}
        {act && (
          <button class="danger" aria-disabled={task.busy} onClick={() => task.start(() => act(answer).then(onClose))}>
            {question.verb}
          </button>
        )}
      </footer>
    </Dialog>
  );
}
