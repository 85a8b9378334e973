import { actions, configureAction, createRateLimiter } from '../../src';
import { onCleanup } from '../support/cleanup';
import { codesOf } from '../support/problems';
import { freshStore } from '../support/redis';
import { startTestServer } from '../support/server';

type Inputs = Record<string, unknown>;

/** One way to configure a new limiter. Each call gives a result, or throws an error with `errors`. */
type Face = () => Promise<(inputs: Inputs) => Promise<any>>;

const FACES: Record<string, () => Promise<Face>> = {
  async 'the API'() {
    const { api } = await startTestServer();
    return async () => {
      const [step] = (await api.build({ steps: [{ action_id: 'rate_limiter' }] })).steps;
      return async (inputs) => {
        const { status, body } = await step.request('PATCH', '', { inputs });
        expect(status).toBe(body.errors ? 400 : 200);
        if (body.errors) throw body;
        expect(await step.get()).toEqual(body.data);
        return { ...body.data, warnings: body.warnings };
      };
    };
  },
  configureAction: async () => async () => {
    let stored = {};
    return async (inputs) => (stored = configureAction(actions.rate_limiter, stored, { inputs }));
  },
  async 'the library'() {
    const limiter = createRateLimiter(freshStore());
    onCleanup(() => limiter.close());
    let count = 0;
    return async () => {
      const id = `limiter-${count++}`;
      return (inputs) => limiter.configure(id, { inputs });
    };
  },
};

const rate = (requests: unknown, per?: unknown) => ({ requests, per });
const DROPPED = 'requests:unknown_field';
const INVALID = 'requests:invalid_value';
const TOO_HIGH = 'requests:rate_too_high';
const LONDON = { timezone: 'Europe/London' };

const ACCEPTED: [before: Inputs, sent: Inputs, stored: Inputs, warnings: string[]][] = [
  [{}, rate('100', 'minute'), rate('100', 'minute'), []],
  [{}, rate('60'), rate('60', 'minute'), []],
  [{}, rate(' 30 ', 'Hour'), rate('30', 'hour'), []],
  [{}, rate('1', '\tDAY\n'), rate('1', 'day'), []],
  [{}, rate('25', 'second'), rate('25', 'second'), []],
  [{}, rate('1500', 'minute'), rate('1500', 'minute'), []],
  [{}, rate('90000', 'hour'), rate('90000', 'hour'), []],
  [{}, rate('2160000', 'day'), rate('2160000', 'day'), []],
  [rate('7', 'hour'), rate('8'), rate('8', 'hour'), []],
  [rate('1500'), rate('25', 'second'), rate('25', 'second'), []],
  [{}, rate(100, 'hour'), { per: 'hour' }, [DROPPED]],
  [rate('10'), rate(20), rate('10', 'minute'), [DROPPED]],
  [rate('20'), rate(5, 'second'), rate('20', 'minute'), ['per:not_applied', DROPPED]],
  [rate('20'), rate(5, 'Minute'), rate('20', 'minute'), [DROPPED]],
  [rate('20'), { per: 60 }, rate('20', 'minute'), ['per:unknown_field']],
  [{}, { requests: '5', burst: '3' }, rate('5', 'minute'), ['burst:unknown_field']],
  [{}, { requests: '5', constructor: '3' }, rate('5', 'minute'), ['constructor:unknown_field']],
  [{}, JSON.parse('{"__proto__": {"requests": "5"}}'), { per: 'minute' }, ['__proto__:unknown_field']],
  [{ requests: '5', daily_limit: '9' }, { daily_limit: null }, rate('5', 'minute'), []],
  [{ requests: '5', daily_limit: '9' }, { daily_limit: '' }, rate('5', 'minute'), []],
];

const REFUSED: [before: Inputs, sent: Inputs, errors: string[], words: RegExp][] = [
  [{}, rate('26', 'second'), [TOO_HIGH], /at most 25 per second.*"26"/],
  [{}, rate('1501', 'minute'), [TOO_HIGH], /at most 1500 per minute.*"1501"/],
  [{}, rate('90001', 'hour'), [TOO_HIGH], /at most 90000 per hour/],
  [{}, rate('2160001', 'day'), [TOO_HIGH], /at most 2160000 per day/],
  [{}, rate('9'.repeat(400), 'day'), [TOO_HIGH], /at most 2160000 per day/],
  [rate('100', 'minute'), { per: 'second' }, [TOO_HIGH], /at most 25 per second.*"100"/],
  [rate('90001', 'day'), { send_hours: '09:00-10:00', ...LONDON }, [TOO_HIGH], /at most 90000 per day within/],
  [{}, rate('0'), [INVALID], /requests must be a quoted whole number.*"0"/],
  [{}, rate('1.5'), [INVALID], /"1\.5"/],
  [{}, rate(''), [INVALID], /got ""/],
  [{}, rate(true), [INVALID], /got true/],
  ...['-1', '+1', '1e3', '1,000', '0x10', '１', '1 0', '  ', '{{input.n}}', ['5'], { n: '5' }, null].map(
    (requests): (typeof REFUSED)[number] => [rate('3'), rate(requests), [INVALID], /^requests must be/],
  ),
  [{}, rate('many', 'week'), ['per:invalid_value', INVALID], /one of second, minute, hour, day; got "week"/],
  [rate('10', 'day'), { per: null }, ['per:invalid_value'], /got null/],
  [rate('10', 'day'), rate(5, 'week'), ['per:invalid_value'], /"week"/],
  [
    rate('10'),
    { requests: '20', send_days: 'mon' },
    ['timezone:invalid_value'],
    /when send_days, send_hours or skip_dates/,
  ],
  [{ send_days: 'mon', ...LONDON }, { timezone: null }, ['timezone:invalid_value'], /IANA/],
  [
    {},
    { requests: '26', per: 'second', daily_limit: 'x', timezone: 'Mars/Olympus' },
    ['daily_limit:invalid_value', TOO_HIGH, 'timezone:invalid_value'],
    /Mars\/Olympus/,
  ],
];

describe.each(Object.keys(FACES))('through %s', (name) => {
  let newLimiter: Face;
  beforeAll(async () => void (newLimiter = await FACES[name]()));

  test.each(ACCEPTED)('after %j, %j is stored as %j', async (before, sent, stored, warnings) => {
    const configure = await newLimiter();
    await configure(before);
    const result = await configure(sent);

    expect(result.inputs).toEqual(stored);
    expect(result.missing_inputs).toEqual(stored.requests ? [] : ['requests']);
    expect(codesOf(result.warnings)).toEqual(warnings);
    expect((await configure({})).inputs).toEqual(stored);
  });

  test.each(REFUSED)('after %j, %j is refused with %j and changes nothing', async (before, sent, errors, words) => {
    const configure = await newLimiter();
    const { inputs } = await configure(before);
    const error = await configure(sent).catch((thrown) => thrown);

    expect(codesOf(error.errors)).toEqual(errors);
    expect(error.message).toMatch(words);
    expect((await configure({})).inputs).toEqual(inputs);
  });
});
