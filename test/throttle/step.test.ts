import { actions, configureAction } from '../../src/index';
import { injectedClock } from '../support/clock';
import { refusalOf } from '../support/library';
import { range, startTestServer } from '../support/server';

const throttleStep = (inputs: object) => ({ action_id: 'throttle', inputs: { ...inputs } });
const NEXT_STEP = { action_id: 'filter', inputs: { path_conditions: [] } };
const EXCLUDE_HOST_4 = [{ conditions: [{ variable: '.host', operator: 'equal', values: ['host-4'] }] }];

/** All rows meet the throttles in the same millisecond. */
async function runThrough(steps: ReturnType<typeof throttleStep>[], rows: object[]) {
  const clock = await injectedClock('2030-01-07T12:00:00Z');
  const { api } = await startTestServer(clock.store('workflows'));
  const sheet = await api.build({ columns: ['host', 'app'], steps: [...steps, NEXT_STEP] });
  await sheet.addRows(rows);
  const finished = await sheet.finished();
  return { finished, passed: range(rows.length).filter((n) => finished[n].cells.filter_1?.status === 'complete') };
}

test('at 1 per 1s by app, with one host excluded, the first, fourth and sixth events pass', async () => {
  const events = ['11', '11', '21', '32', '32', '42'].map(([host, app]) => ({
    host: `host-${host}`,
    app: `app-${app}`,
  }));
  const step = throttleStep({ limit: '1', window: '1s', key: '.app', exclude: EXCLUDE_HOST_4 });
  const { finished, passed } = await runThrough([step], events);

  expect(passed).toEqual([0, 3, 5]);
  expect(finished[4].row_status).toBe('complete');
  expect(finished[4].cells).toEqual({
    throttle_1: { status: 'condition_not_met', reason: expect.stringContaining('"app-2"') },
  });
});

test('an excluded row uses up nothing, and rows with no value share a count', async () => {
  const step = throttleStep({ limit: '1', window: '1h', key: '{{input.app}}', exclude: EXCLUDE_HOST_4 });
  const rows = [{ host: 'host-4', app: 'a' }, { app: 'a' }, { host: 'x' }, { app: '' }];

  expect((await runThrough([step], rows)).passed).toEqual([0, 1, 2]);
});

test('each step has its own count, and the earliest rows of a run are the ones that pass', async () => {
  const step = throttleStep({ limit: '100', window: '1h' });
  const rows = range(300).map((n) => ({ app: String(n) }));

  expect((await runThrough([step, step], rows)).passed).toEqual(range(100));
});

const configureWindow = (window: unknown) => configureAction(actions.throttle, {}, { inputs: { window } });

test.each([
  ['500ms', '500ms'],
  ['1 min', '1min'],
  ['1m', '1min'],
  ['30 Seconds', '30s'],
  ['2 hrs', '2h'],
  ['366 days', '366d'],
])('window %j is stored as %j', (typed, clean) => {
  expect(configureWindow(typed).inputs).toEqual({ window: clean });
});

test.each(['60', '0s', '-1s', '1.5s', 'minute', '1 month', '1h30m', '367d', '9'.repeat(400) + 's', true])(
  'a bad window is refused by name (case %#)',
  (window) => {
    expect(() => configureWindow(window)).toThrow(refusalOf('window'));
  },
);
