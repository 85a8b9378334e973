import { DateTime } from 'luxon';
import { useState } from 'preact/hooks';
import { ApiError, call, type Forecast } from '../api';
import { count, countOf, duration, moment, readerZone } from '../format';
import { useLoad } from '../hooks';
import type { SharedLimit } from '../shared-limits/api';
import { opensAt, usedUp } from '../shared-limits/stops';
import { BarChart } from '../ui/bar-chart';
import { Notice } from '../ui/notice';
import { type Step, useBatchSize, useWorkflow } from '../workflow/context';
import { inFormWords } from './messages';

/** The forecast calls the box "Rows" by its place in the request. */
const ROWS_IN_REQUEST = 'arrivals[0].rows';
const SAMPLE_ROWS = 1000;
const MOST_DAYS_DRAWN = 31;
/** A forecast starts from now, so it ages. */
const FORECAST_EVERY_MS = 30_000;

async function predict(inputs: Record<string, unknown>, rows: number, rows_per_slot?: number, notBefore?: string) {
  const now = new Date().toISOString();
  const at = notBefore ?? now;
  const forecast = await call<Forecast>('POST', '/forecast', { inputs, arrivals: [{ at, rows }], rows_per_slot });
  const zone = inputs.timezone as string | undefined;
  return {
    ...forecast,
    rows,
    zone: zone?.trim(),
    expired: forecast.days.reduce((sum, day) => sum + day.expired, 0),
    startsLater: Date.parse(forecast.first_release_at ?? now) > Date.parse(now),
  };
}

/** Ends the sentence "the first goes …". */
function describeStart(when: string, limit?: SharedLimit): string {
  if (limit?.status.paused) return `once ${limit.name} is resumed, and these times are as if that were now`;
  const spent = limit && usedUp(limit);
  return spent ? `${when}, because ${limit.name} has used up its ${spent.rules}` : when;
}

/** What the rate on the screen, saved or not, means for the rows still to go. */
export function RatePreview({ step, limit }: { step: Step; limit?: SharedLimit }) {
  const { drafts, summary, revision } = useWorkflow();
  const batchSize = useBatchSize(step);
  const [typedRows, setTypedRows] = useState<string>();
  const rowsText = typedRows ?? String(summary.rows.pending + summary.rows.running || SAMPLE_ROWS);
  const shown = { ...step.inputs, ...drafts[step.action_instance_id]?.inputs };
  // A forecast is for one lane, so the inputs that sort rows into lanes play no part.
  const inputs = Object.fromEntries(
    step.action.inputs
      .filter(({ name, type, accepts_references }) => shown[name] && !accepts_references && type !== 'conditions')
      .map(({ name }) => [name, shown[name]]),
  );
  const costs = ((shown.cost ?? []) as { name: string; value: string }[]).filter(({ name, value }) => name && value);
  if (inputs.shared_limit) inputs.cost = costs;
  const hasRate = step.action.inputs.every(({ name, required }) => !required || inputs[name]);
  const isComplete = (hasRate || Boolean(inputs.shared_limit)) && Number(rowsText) > 0;
  const notBefore = limit && opensAt(limit);
  const { data, error } = useLoad(
    async () => (isComplete ? predict(inputs, Number(rowsText), batchSize, notBefore) : undefined),
    [JSON.stringify(inputs), rowsText, batchSize, revision, notBefore],
    { settleMs: 150, everyMs: FORECAST_EVERY_MS },
  );

  // A refusal's own message joins all of its problems, and they are put into the form's words one at a time.
  const refusal = (error instanceof ApiError && error.errors[0]) || error;

  return (
    <section class="card preview rate stack" aria-label="What this rate means">
      <header class="line">
        <h3 class="grow">What this rate means</h3>
        <label class="line muted">
          Rows
          <input type="number" min="1" value={rowsText} onInput={(event) => setTypedRows(event.currentTarget.value)} />
        </label>
      </header>
      {refusal && (
        <Notice tone="warning">
          {inFormWords(refusal.message.replace(ROWS_IN_REQUEST, 'Rows'), step.action.inputs)}
        </Notice>
      )}
      {!isComplete && <p class="muted">Type a rate and a number of rows to see when they would be through.</p>}
      {isComplete && data && !error && (
        <>
          <p class="lead" aria-live={typedRows || drafts[step.action_instance_id] ? 'polite' : 'off'}>
            One {batchSize ? `call of up to ${countOf(batchSize, 'row')}` : 'row'} every{' '}
            <strong>{duration(data.gap_ms)}</strong>;{' '}
            {data.expired > 0 ? (
              <>
                <strong>{count(data.expired)}</strong> of {countOf(data.rows, 'row')} would reach the longest wait, and
                never go.
              </>
            ) : (
              <>
                {countOf(data.rows, 'row')} {data.rows === 1 ? 'is' : 'are'} through{' '}
                <strong>{moment(data.drains_at, data.zone)}</strong>.
              </>
            )}
          </p>
          <BarChart
            title={
              data.days.length > MOST_DAYS_DRAWN
                ? `First ${MOST_DAYS_DRAWN} of ${countOf(data.days.length, 'day')}`
                : 'Rows by day'
            }
            series={['released', 'carried over']}
            bars={data.days.slice(0, MOST_DAYS_DRAWN).map(({ date, released, carried_over }) => ({
              label: DateTime.fromISO(date, { locale: 'en' }).toFormat('ccc d LLL'),
              values: [released, carried_over],
            }))}
          />
          <small>
            {data.first_release_at &&
              `If they start now, the first goes ${describeStart(data.startsLater ? moment(data.first_release_at, data.zone) : 'at once', limit)}. `}
            {data.zone
              ? `Times and days are in ${data.zone}.`
              : `Times are on your clock (${readerZone()}), and days in UTC.`}
            {Boolean(inputs.shared_limit) &&
              ' This is with the whole shared limit to itself. A rule of tokens or the like counts only if the cost is a plain number.'}
            {Boolean(shown.row_timezone) && ' This is as if no row had a time zone of its own.'}
            {Boolean(shown.key) &&
              !inputs.shared_limit &&
              ' This is one lane: each value of the key gets the whole rate.'}
          </small>
        </>
      )}
    </section>
  );
}
