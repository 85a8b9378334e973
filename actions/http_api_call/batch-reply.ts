/** Says what becomes of each row of a batch, given the result of its call. It does no I/O. */
import type { BatchOutcome, Outcome } from '../../src/plugin/action';
import type { Feedback } from '../../src/plugin/feedback';
import { referencesIn } from '../../src/plugin/references';
import { isRecord, toText, type Values } from '../../src/plugin/values';
import { MAX_REPLY_BYTES } from '../../src/http/replies/body';
import { complaintIn } from '../../src/http/replies/complaint';
import { tellsOfFailedRows } from '../../src/http/replies/failure';
import { ruledVerdict } from '../../src/http/replies/reply-rules';
import { headerMap, isSuccess, startOf } from '../../src/http/replies/verdict';
import type { Reply, Result } from '../../src/http/send';
import { entriesIn, type Entries } from './batch-lists';
import { oneMore } from './fate';
import { isSafeToRepeat, type HttpInputs } from './inputs';
import { judge, type Run } from './judge';
import { parseReply } from './json-text';
import { picksOf } from './outputs';
import type { Secrets } from './secrets';

export interface SentRow {
  /** What names it in the reply, as `plainId` gives that. */
  id: string;
  run: Run;
}

export interface SentBatch {
  inputs: HttpInputs;
  rows: SentRow[];
  secrets: Secrets;
  /** An earlier call with just these rows may have arrived. */
  wasSent: boolean;
}

/** With these an API refuses a whole call for the sake of one row, or for its size. */
const HALVING_STATUSES = [400, 409, 413, 422];
const WHAT_TO_CHECK = 'Check at the destination whether this row took effect, and send it again only if not.';
const WHAT_TO_SET =
  'Set "List of results" (batch_results), or "List of failures" (batch_errors), so that each row gets its own result.';

export const unknownFor = ({ tries }: Pick<Run, 'tries'>, cause: string, more = ''): Outcome => ({
  type: 'fail',
  error: `outcome_unknown: ${cause}. ${WHAT_TO_CHECK}${more}`,
  tries: oneMore(tries, 'attempts'),
  mayHaveArrived: true,
  keepsId: true,
});

export function judgeBatch(result: Result, batch: SentBatch): BatchOutcome {
  if (result.type !== 'reply') return forAll(judge(result, batch.inputs, runOf(batch), batch.secrets), batch);
  return new Reading(result, batch).outcome();
}

/** The rows of one call share its fate. It goes by the row that has been tried least, so that none fails early. */
function runOf({ rows, wasSent }: SentBatch): Run {
  const least = (count: 'attempts' | 'refusals') => Math.min(...rows.map(({ run }) => run.tries[count]));
  const isRepeat = wasSent || rows.every(({ run }) => run.isRepeat);
  return { ...rows[0]!.run, isRepeat, tries: { attempts: least('attempts'), refusals: least('refusals') } };
}

/** Gives every row the outcome of the call as a whole. */
export function forAll(whole: Outcome, batch: SentBatch): BatchOutcome {
  const { inputs, rows, wasSent } = batch;
  let feedback = 'feedback' in whole ? whole.feedback : undefined;
  if (whole.type === 'fail') {
    // Whatever the cause, a call that fails many rows is no one row's fault.
    feedback &&= { failure: `the destination refused a batch (${feedback.reason?.slice(0, 8)}).`, ...feedback };
    // Run again, the rows would go with others and under another key.
    if (wasSent && !whole.mayHaveArrived && !isSafeToRepeat(inputs)) {
      const error = `outcome_unknown: an earlier attempt may have arrived. ${WHAT_TO_CHECK} ${whole.error}`;
      whole = { ...whole, error, mayHaveArrived: true, keepsId: true };
    }
  }
  return { outcomes: rows.map(() => whole), feedback, again: whole.type === 'retry' ? 'whole' : undefined };
}

/** The reading of one reply. docs/batches.md has its rules. */
class Reading {
  private readonly json: unknown;
  private readonly entries: Entries;
  private readonly isAccepted: boolean;
  private readonly answered: string;
  /** The reply as a whole, judged by the table and by the rules that read no row. */
  private readonly whole: Outcome;
  private readonly callRules;
  private readonly rowRules;
  private picked?: { outputs: Values; warning?: string };
  private quoted?: string;

  constructor(
    private readonly reply: Reply,
    private readonly batch: SentBatch,
  ) {
    const { inputs, rows, secrets } = batch;
    const rules = inputs.reply_rules ?? [];
    this.rowRules = rules.filter((rule) => referencesIn(rule.if).some(({ source }) => source !== 'reply'));
    this.callRules = rules.filter((rule) => !this.rowRules.includes(rule));
    this.json = reply.flaw ? undefined : parseReply(reply.text);
    this.isAccepted = isSuccess(reply.status);
    this.answered = `the destination answered HTTP ${reply.status}`;
    const ids = rows.map(({ id }) => id);
    this.entries = entriesIn(this.json, inputs, ids, this.isAccepted);
    // Where rows have results, picks read those, and the reply must not be warned of for lacking them.
    const pick_outputs = this.entries.resultsListed === undefined ? inputs.pick_outputs : undefined;
    const judged = { ...inputs, reply_rules: this.callRules, pick_outputs };
    this.whole = judge(reply, judged, runOf(batch), secrets, { json: this.json, keepsOnlyPicks: true });
  }

  outcome(): BatchOutcome {
    const { entries, whole, batch } = this;
    const namesRows = entries.results.size > 0 || entries.errors.size > 0;
    if (this.reply.flaw || this.isOfWholeCall()) return forAll(whole, batch);
    const hasList = entries.resultsListed !== undefined || entries.hasErrorList;
    if (this.isAccepted ? hasList : namesRows || entries.resultsListed) return this.byLists();
    if (whole.type !== 'fail' || this.isAccepted) return this.withNoList();
    const isHalved = HALVING_STATUSES.includes(this.reply.status) && batch.rows.length > 1 && this.mayBeSplit();
    if (!isHalved) return forAll(whole, batch);
    const outcomes = batch.rows.map(({ run }): Outcome => ({ type: 'retry', waitMs: 0, tries: run.tries }));
    return { outcomes, feedback: { ...whole.feedback!, failure: '' }, again: 'halves' };
  }

  private mayBeSplit(): boolean {
    return !this.batch.wasSent || isSafeToRepeat(this.batch.inputs);
  }

  private isOfWholeCall(): boolean {
    const { whole, entries } = this;
    const verdict = 'feedback' in whole ? whole.feedback?.verdict : undefined;
    if (whole.type !== 'retry' && !(whole.type === 'fail' && (whole.keepsId || verdict === 'unknown'))) return false;
    // The table can take one row's "rate limited" for the call's, and the rows that got through would be sent twice.
    const { results, errors } = entries;
    const isMixed = results.size > 0 || (errors.size > 0 && errors.size < this.batch.rows.length);
    return !(this.isAccepted && isMixed) || this.ruled(this.callRules, this.batch.rows[0]!) !== undefined;
  }

  private ruled(rules: typeof this.callRules, { run }: SentRow) {
    const { status, headers, text } = this.reply;
    return ruledVerdict(rules, { status, headers, body: this.json, text }, run.lookup);
  }

  private byLists(): BatchOutcome {
    const { results, errors } = this.entries;
    const outcomes = this.batch.rows.map((row, place) => {
      if (errors.has(place)) return this.failed(row, errors.get(place));
      const judged = results.get(place)?.map((result) => this.judgeResult(row, result));
      return judged ? (judged.find(({ type }) => type !== 'complete') ?? judged[0]!) : this.unlisted(row);
    });
    return this.withFeedback(outcomes);
  }

  private failed({ run }: SentRow, error: unknown): Outcome {
    const words = [...new Set(complaintIn(error).messages)].join('; ') || toText(error);
    return {
      type: 'fail',
      error: `Failed: the destination refused this row of its batch. Its reply: ${startOf(this.batch.secrets.hideIn(words))}`,
      tries: oneMore(run.tries, 'attempts'),
    };
  }

  private judgeResult({ run }: SentRow, result: unknown): Outcome {
    if (result === null) return { type: 'complete', tries: oneMore(run.tries, 'attempts') };
    const { status, headers } = isRecord(result) ? result : ({} as Values);
    const text = JSON.stringify(result);
    const reply: Reply = {
      type: 'reply',
      status: /^[2-5]\d\d$/.test(toText(status)) ? Number(status) : 200,
      headers: isRecord(headers) ? Object.fromEntries(headerMap(textsOf(headers))) : {},
      text,
    };
    if (text.length > MAX_REPLY_BYTES) {
      reply.flaw = { code: 'reply_too_large', detail: `with more than ${MAX_REPLY_BYTES} bytes for this row` };
    }
    // A 409 for one row is about that row, and not about an earlier attempt at the call.
    const own = run.isRepeat ? { ...run, isRepeat: false } : run;
    return judge(reply, this.batch.inputs, own, this.batch.secrets, { json: result, isOfRow: true });
  }

  /** A row that no list names. */
  private unlisted({ run }: SentRow): Outcome {
    const { resultsListed, results, hasStrayError } = this.entries;
    const { inputs, rows } = this.batch;
    if (this.isAccepted && resultsListed === undefined && inputs.batch_results === undefined) {
      if (!hasStrayError) return this.completed(run);
      return unknownFor(run, `${this.answered} with a failure that names no row`, ' Check batch_error_id.');
    }
    if (resultsListed && results.size === 0 && inputs.batch_result_id === undefined) {
      const cause = `${this.answered} with ${resultsListed} results for ${rows.length} rows`;
      return unknownFor(run, cause, ' Set batch_result_id, so that results need not go by position.');
    }
    // A result that fits no row may be this row's.
    const mayHaveResult = (resultsListed ?? 0) > results.size;
    const isRefused = this.reply.status >= 400 && this.reply.status < 500 && !mayHaveResult;
    if (isRefused && this.mayBeSplit()) return { type: 'retry', waitMs: 0, tries: run.tries };
    return unknownFor(run, `${this.answered} with no result for this row`, this.quote());
  }

  private withNoList(): BatchOutcome {
    const { batch, whole, json } = this;
    const isMixed = this.isAccepted && (this.reply.status === 207 || tellsOfFailedRows(json));
    const outcomes = batch.rows.map((row) => {
      const { run } = row;
      const ruled = this.ruled(batch.inputs.reply_rules ?? [], row);
      if (ruled && this.ruled(this.rowRules, row))
        return judge(this.reply, batch.inputs, run, batch.secrets, { json, keepsOnlyPicks: true });
      if (ruled || (whole.type !== 'complete' && whole.type !== 'fail')) {
        return whole.type === 'complete' ? this.completed(run) : whole;
      }
      if (batch.inputs.batch_results !== undefined) {
        return unknownFor(run, `${this.answered} with no list at ${toText(batch.inputs.batch_results)}`, this.quote());
      }
      if (whole.type === 'complete' && !isMixed) return this.completed(run);
      return unknownFor(run, `${this.answered}, and some rows may have failed`, ` ${WHAT_TO_SET}${this.quote()}`);
    });
    const isFailedByRule = whole.type === 'fail' && outcomes.every((outcome) => outcome === whole);
    return isFailedByRule ? forAll(whole, batch) : this.withFeedback(outcomes);
  }

  /** One answer for all is not copied into every row, but for what is picked from it. */
  private completed(run: Run): Outcome {
    const { inputs, secrets } = this.batch;
    if (!this.picked) {
      const { outputs, warning } = picksOf(this.reply, this.json, inputs.pick_outputs);
      this.picked = { outputs: secrets.hideInJson(outputs) as Values, warning };
    }
    return { type: 'complete', ...this.picked, tries: oneMore(run.tries, 'attempts') };
  }

  private quote(): string {
    this.quoted ??= startOf(this.batch.secrets.hideIn(this.reply.text));
    return this.quoted && ` Its reply: ${this.quoted}`;
  }

  private withFeedback(outcomes: Outcome[]): BatchOutcome {
    const { usedUp, reason } = ('feedback' in this.whole && this.whole.feedback) || {};
    const isFailed = (outcome: Outcome) => outcome.type === 'fail';
    const isUnknown = (outcome: Outcome) => outcome.type === 'fail' && outcome.mayHaveArrived;
    let feedback: Feedback = { verdict: 'rejected', usedUp, reason, failure: '' };
    if (outcomes.some(({ type }) => type !== 'fail' && type !== 'retry')) feedback = { verdict: 'ok', usedUp };
    else if (outcomes.every(isUnknown))
      feedback = { ...feedback, verdict: 'unknown', failure: `${this.answered}, with no row's result.` };
    else if (!this.isAccepted && outcomes.every(isFailed)) feedback.failure = `${this.answered}.`;
    // Under the same key, the destination would give the same reply again.
    const renewed = outcomes.map((outcome) => (outcome.type === 'retry' ? { ...outcome, renewsId: true } : outcome));
    return { outcomes: renewed, feedback, reply: this.json ?? this.reply.text };
  }
}

const textsOf = (headers: object) =>
  Object.entries(headers).map(([name, value]): [string, string] => [name, toText(value)]);
