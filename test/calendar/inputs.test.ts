import { actions, configureAction } from '../../src/index';
import { refusalOf } from '../support/library';

const STORED = { requests: '10', per: 'minute', timezone: 'UTC' };
const configure = (inputs: object, stored: object = STORED) =>
  configureAction(actions.rate_limiter, { ...stored }, { inputs });

test.each([
  ['send_days', 'Mon-Fri', 'mon-fri'],
  ['send_days', 'Monday – Friday', 'mon-fri'],
  ['send_days', 'mon to fri', 'mon-fri'],
  ['send_days', 'Mon, Wed, Sat', 'mon,wed,sat'],
  ['send_days', 'Tues Thurs', 'tue,thu'],
  ['send_days', 'fri-mon, wed,', 'fri-mon,wed'],
  ['send_hours', '9:00 - 17:00', '09:00-17:00'],
  ['send_hours', '09.30–17.00', '09:30-17:00'],
  ['send_hours', '9am to 5:30 PM', '09:00-17:30'],
  ['send_hours', '12am-12pm', '00:00-12:00'],
  ['send_hours', '22:00-6am', '22:00-06:00'],
  ['send_hours', '18:00-24:00', '18:00-24:00'],
  ['timezone', ' europe/london ', 'Europe/London'],
  ['timezone', 'Asia/Kolkata', 'Asia/Kolkata'],
  ['timezone', 'utc', 'UTC'],
  ['daily_limit', ' 50 ', '50'],
  ['skip_dates', '2027-01-01, 2027-12-24 .. 2027-12-26;', '2027-01-01,2027-12-24..2027-12-26'],
  ['max_wait', '3 days', '3d'],
])('%s %j is stored as %j', (field, typed, clean) => {
  expect(configure({ [field]: typed })).toMatchObject({ inputs: { [field]: clean }, warnings: [] });
});

test.each([
  ['send_days', 'mo-fr'],
  ['send_days', 'mon-'],
  ['send_days', 'mon-wed-fri'],
  ['send_days', ','],
  ['send_days', ['mon']],
  ['send_hours', '09:00-09:00'],
  ['send_hours', '09:00'],
  ['send_hours', '9-5'],
  ['send_hours', '9-5pm'],
  ['send_hours', '09:00-25:00'],
  ['send_hours', '09:60-17:00'],
  ['send_hours', '09:00-12:00,13:00-17:00'],
  ['timezone', 'Mars/Olympus'],
  ['timezone', 'BST'],
  ['timezone', '+05:30'],
  ['timezone', 'local'],
  ['skip_dates', '2027-02-30'],
  ['skip_dates', '2027-12-26..2027-12-24'],
  ['skip_dates', '1/1/2027'],
  ['row_timezone', 'timezone'],
  ['max_wait', '3'],
  ['max_wait', '0d'],
  ['max_wait', '367d'],
  ['daily_limit', '0'],
  ['daily_limit', '1,000'],
  ['max_in_flight', '2.5'],
  ['key', 'k'.repeat(513)],
  ['exclude', [{ conditions: [{ variable: '.a', operator: 'resembles', values: ['b'] }] }]],
])('a bad %s is refused by name: %j', (field, value) => {
  expect(() => configure({ [field]: value })).toThrow(refusalOf(field));
});

test.each([{ send_hours: '09:00-17:00' }, { send_days: 'mon' }, { skip_dates: '2027-01-01' }])(
  '%j needs a time zone, and keeps needing it',
  (inputs) => {
    expect(() => configure(inputs, {})).toThrow(refusalOf('timezone'));
    expect(() => configure({ timezone: null }, { ...STORED, ...inputs })).toThrow(refusalOf('timezone'));
  },
);

test("the cap applies to the gap that sending hours make of a day's rows", () => {
  const inOneHour = { per: 'day', send_hours: '09:00-10:00' };

  expect(configure({ ...inOneHour, requests: '90000' }).warnings).toEqual([]);
  expect(() => configure({ ...inOneHour, requests: '90001' })).toThrow(
    expect.objectContaining({ code: 'rate_too_high', message: expect.stringContaining('at most 90000') }),
  );
});

test.each([
  ['9:00-05:00', ['09:00-17:00']],
  ['12:30-01:15', ['12:30-13:15']],
  ['22:00-06:00', []],
  ['08:00-00:00', []],
  ['02:30-05:00', []],
])('for the hours %s, a warning suggests %j', (send_hours, suggestions) => {
  expect(configure({ send_hours }).warnings.map(({ suggestion }) => suggestion)).toEqual(suggestions);
});
