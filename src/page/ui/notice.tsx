import type { ComponentChildren } from 'preact';
import { useTask } from '../hooks';
import { Icon } from './icon';

export function Notice({ tone, children }: { tone: 'warning' | 'error'; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`} role={tone === 'error' ? 'alert' : 'status'}>
      <Icon name="alert" />
      <div>{children}</div>
    </div>
  );
}

/** Ends what its notice tells of. */
export function NoticeButton({ act, children }: { act: () => Promise<unknown>; children: ComponentChildren }) {
  const task = useTask();
  return (
    <div class="line choices">
      <button type="button" class="small" aria-disabled={task.busy} onClick={() => task.start(act)}>
        <Icon name="play" /> {children}
      </button>
      {task.error && <span role="alert">{task.error.message}</span>}
    </div>
  );
}

export function ErrorNotice({ error }: { error?: Error }) {
  return error ? <Notice tone="error">{error.message}</Notice> : null;
}

/** Above a screen whose last refresh failed. */
export function StaleNotice({ error }: { error?: Error }) {
  return error ? <Notice tone="error">{error.message} What you see may be out of date.</Notice> : null;
}

/** Stands in for a screen whose data has not come. */
export function Pending({ error, retry }: { error?: Error; retry: () => Promise<void> }) {
  return (
    <main class="empty">
      {error ? (
        <>
          <h1>This could not be opened</h1>
          <p role="alert">{error.message}</p>
          <button onClick={() => void retry()}>Try again</button>
        </>
      ) : (
        <p role="status">Loading…</p>
      )}
    </main>
  );
}
