/** A workflow's address for incoming rows. Whoever has its token can add and run rows, and do nothing else. */
import { randomBytes } from 'node:crypto';
import { hasCode, refusal, refuseIfAny, RowgateError, show, type Problem } from '../../plugin/errors';
import { isRecord } from '../../plugin/values';
import type { Chain } from '../chain';
import type { Context } from '../context';
import { MAX_COLUMN_NAME_LENGTH } from '../views';
import { addRows } from './add-rows';
import { digestOf } from './digest';

export const MAX_INCOMING_ROWS = 100;
const MAX_IGNORED_NAMES = 100;
const TOKEN_BYTES = 24;

export interface IntakeAddress {
  workflowId: string;
  token: string;
}

/** A wrong token and a missing workflow get the same answer, so that neither tells whether the workflow exists. */
const noSuchAddress = () => new RowgateError('not_found', 'This address takes no rows. It may have been replaced.');

/** Digests are compared, so that the time which this takes says nothing of the token. */
function checkToken({ workflow }: Chain, token: string): void {
  if (digestOf(workflow.intakeToken ?? null) !== digestOf(token)) throw noSuchAddress();
}

function hideWorkflow(error: unknown): never {
  throw hasCode(error, 'not_found') ? noSuchAddress() : error;
}

const inRow = (place: number, problem: Problem) => ({ ...problem, message: `Row ${place + 1}: ${problem.message}` });

export class Intake {
  constructor(private readonly context: Context) {}

  /** Gives a new token, which ends the one before. */
  async open(workflowId: string): Promise<string> {
    const token = randomBytes(TOKEN_BYTES).toString('base64url');
    await this.setToken(workflowId, token);
    return token;
  }

  end(workflowId: string): Promise<void> {
    return this.setToken(workflowId, undefined);
  }

  /** Throws unless the address takes rows. */
  async check({ workflowId, token }: IntakeAddress): Promise<Chain> {
    const chain = await this.context.chain(workflowId).catch(hideWorkflow);
    checkToken(chain, token);
    return chain;
  }

  /** Adds and runs all of the rows, or none. A duplicate counts as received, so nobody can ask who is on the sheet. */
  async receive(address: IntakeAddress, sent: unknown[], idempotencyKey?: string) {
    if (sent.length > MAX_INCOMING_ROWS) {
      const message = `The body holds ${sent.length} rows; send at most ${MAX_INCOMING_ROWS} at once.`;
      throw refusal([{ field: 'body', code: 'too_large', message }]);
    }
    const { rows, ignored, emptyRows } = keepInputs(await this.check(address), sent);
    await addRows(
      this.context,
      address.workflowId,
      { rows, run_after_add: 'all' },
      {
        // A sender's keys must not meet those of the API's clients, and a repeat stays one when the inputs change.
        once: idempotencyKey === undefined ? undefined : { key: ['intake', idempotencyKey], body: sent },
        // Leads keep arriving while somebody adds a step, and their senders would never hear of a failure.
        waitsForSetUp: true,
        approve(chain, rejected) {
          checkToken(chain, address.token);
          const problems = rejected.flatMap(({ place, errors }) => errors.map((error) => inRow(place, error)));
          refuseIfAny([...emptyRows, ...problems]);
        },
      },
    ).catch(hideWorkflow);
    return { rows_received: sent.length, ignored };
  }

  private setToken(workflowId: string, token: string | undefined): Promise<void> {
    return this.context.edit(workflowId, ({ workflow }) => {
      workflow.intakeToken = token;
      return { result: undefined };
    });
  }
}

/** Leaves out the fields that are no input. A row with nothing left is a mistake, and would make an empty call. */
function keepInputs(chain: Chain, sent: unknown[]) {
  const ignored = new Set<string>();
  const emptyRows: Problem[] = [];
  const rows = sent.map((row, place) => {
    if (!isRecord(row)) return row;
    const kept = Object.entries(row).filter(([field]) => {
      if (chain.column(field)) return true;
      if (ignored.size < MAX_IGNORED_NAMES) ignored.add(field.slice(0, MAX_COLUMN_NAME_LENGTH).toWellFormed());
      return false;
    });
    if (kept.length === 0) {
      const message = `None of its fields is an input; got ${show(Object.keys(row))}.`;
      emptyRows.push(inRow(place, { field: 'row', code: 'invalid_value', message }));
    }
    return Object.fromEntries(kept);
  });
  return { rows, ignored: [...ignored], emptyRows };
}
