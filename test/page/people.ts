/** A list of people, and a destination that refuses a mistyped address. */
import type { BrowserContextOptions, Page } from 'playwright-core';
import { startDestination } from '../support/destination';
import { limiter, openWorkflow } from './browser';

export const ANA = { name: 'Ana', email: 'ana@example.test' };
export const BO = { name: 'Bo', email: 'bo@example.test' };
export const CY = { name: 'Cy', email: 'cy@example.test' };
export const DI = { name: 'Di', email: 'di@example.test' };
export const MISTYPED = { name: 'Bo', email: 'bo@exmaple.test' };

export const csvOfPeople = (people: (typeof ANA)[]) =>
  `name,email\n${people.map(({ name, email }) => `${name},${email}\n`).join('')}`;

interface Setting extends BrowserContextOptions {
  unique?: 'name' | 'email';
  per?: 'second' | 'hour';
}

/** By the hour, one row goes and the others wait. */
export async function openPeople(rows: object[], { unique, per = 'second', ...options }: Setting = {}) {
  const destination = await startDestination(({ body }) =>
    body.includes('exmaple') ? { status: 422, body: 'no such mailbox' } : undefined,
  );
  const body = ['name', 'email'].map((name) => ({ name, value: `{{input.${name}}}` }));
  const spec = {
    columns: [
      { name: 'name', type: 'string', unique: unique === 'name' },
      { name: 'email', type: 'email', unique: unique === 'email' },
    ],
    steps: [
      limiter({ requests: per === 'hour' ? '1' : '25', per }),
      { action_id: 'http_api_call', inputs: { method: 'POST', endpoint: destination.url, body } },
    ],
  };
  const opened = await openWorkflow(spec, rows, options);
  return {
    ...opened,
    destination,
    received: () => destination.calls.map((call) => JSON.parse(call.body)),
    people: async () => (await opened.sheet.rows()).map(({ inputs }) => inputs),
    async runAll() {
      await opened.sheet.post('/run-all', {});
      await opened.sheet.finished();
    },
  };
}

export const dialog = (page: Page, name: string | RegExp) => page.getByRole('dialog', { name });

export const answer = (page: Page, name: RegExp) => page.getByRole('radio', { name }).check();

export const allClosed = (page: Page) => page.getByRole('dialog').first().waitFor({ state: 'detached' });
