import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

/** How often a screen asks the server again. */
export const LIVE_EVERY_MS = 1000;

export interface Loaded<Data> {
  /** The last answer. It stays while a newer one is on its way, and after an error, so that nothing flickers. */
  data?: Data;
  error?: Error;
}

/**
 * Loads now and whenever `dependencies` change. With `everyMs`, loads again that long after each answer while the tab
 * is in view. `settleMs` waits for typing or scrolling to rest first. `signal` tells a load that it is outdated.
 */
export function useLoad<Data>(
  load: (signal: AbortSignal) => Promise<Data>,
  dependencies: unknown[],
  { everyMs, settleMs = 0 }: { everyMs?: number; settleMs?: number } = {},
): Loaded<Data> & { reload: () => Promise<void> } {
  const [state, setState] = useState<Loaded<Data>>({});
  const latest = useRef({ load, turn: 0, answered: 0, wanted: new AbortController() }).current;
  latest.load = load;

  async function reload(): Promise<void> {
    const turn = ++latest.turn;
    // An answer counts even if a later load has begun, or a form would show its old values just after it was saved.
    function show(update: (state: Loaded<Data>) => Loaded<Data>): void {
      if (turn <= latest.answered) return;
      latest.answered = turn;
      setState(update);
    }
    try {
      const data = await latest.load(latest.wanted.signal);
      show(() => ({ data }));
    } catch (error) {
      show(({ data }) => ({ data, error: error as Error }));
    }
  }

  useEffect(() => {
    let live = true;
    let timer = setTimeout(() => void tick(true), settleMs);
    async function tick(first: boolean): Promise<void> {
      if (first || !document.hidden) await reload();
      if (live && everyMs !== undefined) timer = setTimeout(() => void tick(false), everyMs);
    }
    return () => {
      live = false;
      latest.answered = latest.turn;
      latest.wanted.abort();
      latest.wanted = new AbortController();
      clearTimeout(timer);
    };
  }, dependencies);

  return { ...state, reload };
}

export interface Task {
  busy: boolean;
  error?: Error;
  /** Does nothing while earlier work is under way, so a double click acts once. */
  start: (work: () => Promise<unknown>) => void;
}

/** Work that a user starts, with its progress and its failure. A failure is forgotten when `circumstances` change. */
export function useTask(circumstances: unknown[] = []): Task {
  const [state, setState] = useState<Omit<Task, 'start'>>({ busy: false });
  const underWay = useRef(false);
  useEffect(() => setState((last) => (last.error ? { busy: false } : last)), circumstances);
  function start(work: () => Promise<unknown>): void {
    if (underWay.current) return;
    underWay.current = true;
    setState({ busy: true });
    const finish = (error?: Error) => {
      underWay.current = false;
      setState({ busy: false, error });
    };
    work().then(() => finish(), finish);
  }
  return { ...state, start };
}

/** A value kept outside of components, read again at each `event` on the window. */
export function useWindowValue<Value>(event: string, read: () => Value): Value {
  const [, setCount] = useState(0);
  useLayoutEffect(() => {
    const update = () => setCount((count) => count + 1);
    addEventListener(event, update);
    return () => removeEventListener(event, update);
  }, [event]);
  return read();
}
