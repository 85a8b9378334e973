import { PassThrough } from 'node:stream';
import { Progress, type Standing } from '../../src/cli/run/progress';

/** What is written for a count that moves by one every `gapMs`, looked at four times a second. */
function watch(terminal: object, gapMs: number, forMs: number, standing: Partial<Standing> = {}): string {
  const stream = Object.assign(new PassThrough({ encoding: 'utf8', highWaterMark: 1e7 }), terminal);
  const progress = new Progress(stream as any);
  for (let atMs = 0; atMs <= forMs; atMs += 250) {
    progress.show({ label: 'Sending', done: Math.floor(atMs / gapMs), total: 1000, ...standing }, atMs);
  }
  return stream.read();
}

const lastFrame = (written: string) => written.split('\r\x1b[K').at(-1);

beforeEach(() => void jest.replaceProperty(process, 'env', { ...process.env, TERM: 'xterm' }));

test('a terminal gets one line, with a bar, the rate and the time left', () => {
  const written = watch({ isTTY: true, columns: 81 }, 125, 62_500, { failed: 2 });
  expect(written).not.toContain('\n');
  expect(lastFrame(written)).toBe('Sending ██████████░░░░░░░░░░ 500/1,000 (50%)  2 failed  8.0/s  1m 3s left');
});

test('the line never wraps in a narrow window', () => {
  expect(lastFrame(watch({ isTTY: true, columns: 30 }, 125, 5000))).toBe('Sending 40/1,000 (4%)  8.0/s ');
});

test('anything else gets a plain line every five seconds', () => {
  expect(watch({}, 125, 10_000)).toBe(
    'Sending 40/1,000 (4%), 8.0/s, 2m 0s left\nSending 80/1,000 (8%), 8.0/s, 1m 55s left\n',
  );
});

test('a slow limit shows its true rate, and no line while nothing moves', () => {
  const lines = watch({}, 30_000, 90_000, { leftMs: 90_000_000 }).trimEnd().split('\n');
  expect(lines).toHaveLength(4);
  expect(lines.at(-1)).toBe('Sending 3/1,000 (0%), 2.0/min, 1d 1h left');
});
