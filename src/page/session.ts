/** The API key, kept in this browser until its user signs out or the server refuses it. */

const STORAGE_NAME = 'rowgate.key';
export const SESSION_EVENT = 'rowgate:session';

let refused = false;

export const currentKey = (): string | null => localStorage.getItem(STORAGE_NAME);
export const keyWasRefused = (): boolean => refused;

function announce(wasRefused: boolean): void {
  refused = wasRefused;
  dispatchEvent(new Event(SESSION_EVENT));
}

export function signIn(key: string): void {
  // No header can carry other characters, so the server would never get to refuse such a key.
  if (/[^ -\u00ff]/.test(key)) return signOut('refused');
  localStorage.setItem(STORAGE_NAME, key);
  announce(false);
}

export function signOut(cause: 'asked' | 'refused'): void {
  localStorage.removeItem(STORAGE_NAME);
  announce(cause === 'refused');
}

/** Signs in from `#key=...`, and overwrites that history entry so that Back cannot bring the key up again. */
export function adoptKeyFromLink(): void {
  const key = new URLSearchParams(location.hash.slice(1)).get('key');
  if (key === null) return;
  history.replaceState(null, '', location.pathname);
  signIn(key);
}
