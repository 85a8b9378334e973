import { printable } from '../printable';
import { count, duration, rate } from './wording';

const PLAIN_LINE_EVERY_MS = 5000;
const RATE_OVER_MS = 15_000;
const RATE_OVER_ROWS = 5;
const CLEARLY_SLOWER = 1.2;
const BAR_WIDTH = { least: 8, most: 30 };
const CLEAR_LINE = '\r\x1b[K';

export interface Standing {
  label: string;
  done: number;
  total: number;
  failed?: number;
  /** What unfinished rows wait for, other than a limiter. */
  waits?: string[];
  /** The limiter's own estimate, which knows about quotas and sending hours. It gives way to a clearly slower real rate. */
  leftMs?: number;
  /** Why nothing is moving. It takes the rate's place. */
  note?: string;
}

/** All that `run` writes to standard error: a bar redrawn in place on a terminal, and plain lines anywhere else. */
export class Progress {
  private readonly isTerminal: boolean;
  private hasBar = false;
  private phase?: { label: string; marks: { atMs: number; done: number }[]; lineAtMs: number; lineSaid?: string };

  constructor(private readonly stream: NodeJS.WriteStream) {
    this.isTerminal = stream.isTTY && process.env.TERM !== 'dumb';
  }

  say(message: string): void {
    this.clear();
    this.stream.write(`${printable(message)}\n`);
  }

  /** A line that the next one replaces. Only a terminal gets it. */
  flash(text: string): void {
    if (!this.isTerminal) return;
    this.stream.write(`${CLEAR_LINE}${text.slice(0, this.columns)}`);
    this.hasBar = true;
  }

  clear(): void {
    if (this.hasBar) this.stream.write(CLEAR_LINE);
    this.hasBar = false;
  }

  show(standing: Standing, nowMs = performance.now()): void {
    const { label, done, total, failed, waits = [], note } = standing;
    if (this.phase?.label !== label) this.phase = { label, marks: [], lineAtMs: nowMs };
    const perSecond = this.measureRate(done, nowMs);
    const byRateMs = perSecond && !note ? ((total - done) / perSecond) * 1000 : 0;
    const leftMs = byRateMs > (standing.leftMs ?? 0) * CLEARLY_SLOWER ? byRateMs : standing.leftMs;
    const figures = [
      `${count(done)}/${count(total)} (${Math.floor((done / total) * 100)}%)`,
      failed ? `${count(failed)} failed` : undefined,
      ...waits,
      note ?? (perSecond ? rate(perSecond) : undefined),
      leftMs ? `${duration(leftMs)} left` : undefined,
    ].filter((figure) => figure !== undefined);

    if (this.isTerminal) return this.draw(label, done / total, figures.join('  '));
    const state = `${done} ${waits.join()} ${note}`;
    if (nowMs - this.phase.lineAtMs < PLAIN_LINE_EVERY_MS || state === this.phase.lineSaid) return;
    Object.assign(this.phase, { lineAtMs: nowMs, lineSaid: state });
    this.say(`${label} ${figures.join(', ')}`);
  }

  /** Measured between moments at which the count moved, so that a slow limit shows its true rate. */
  private measureRate(done: number, nowMs: number): number | undefined {
    const { marks } = this.phase!;
    if (marks.at(-1)?.done !== done) marks.push({ atMs: nowMs, done });
    while (marks.length > RATE_OVER_ROWS && nowMs - marks[0]!.atMs > RATE_OVER_MS) marks.shift();
    // The first mark is when watching began, not when the count moved.
    const [first, last] = [marks[1], marks.at(-1)];
    if (!first || !last || last.atMs - first.atMs < 1000) return undefined;
    return ((last.done - first.done) / (last.atMs - first.atMs)) * 1000;
  }

  /** Less than the window has: a line that wraps cannot be redrawn. */
  private get columns(): number {
    return (this.stream.columns || 80) - 1;
  }

  private draw(label: string, share: number, figures: string): void {
    const { columns } = this;
    const width = Math.min(BAR_WIDTH.most, Math.floor(columns / 4), columns - label.length - figures.length - 2);
    const filled = Math.floor(share * width);
    const bar = width < BAR_WIDTH.least ? '' : `${'█'.repeat(filled)}${'░'.repeat(width - filled)} `;
    this.flash(`${label} ${bar}${figures}`);
  }
}
