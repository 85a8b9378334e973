import { existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from 'playwright-core';
import type { WorkflowSpec } from '../support/api';
import { onCleanup } from '../support/cleanup';
import { type Serve, spawnServe } from '../support/process';
import { freshNamespace, redisUrl } from '../support/redis';
import { HEAVY_TEST_MS, until } from '../support/wait';

jest.setTimeout(HEAVY_TEST_MS);

let browser: Browser;
let fileServe: Serve;

/** A server for one test alone, which may stop it. */
export const startOwnServe = (): Promise<Serve> =>
  spawnServe(['--redis-url', redisUrl(), '--namespace', freshNamespace()]);

/** The server that a file's tests share. Each finds it with no workflow and no shared limit. */
export const sharedServe = (): Serve => fileServe;

beforeEach(async () => {
  const { api } = fileServe;
  for (const { workflow_id } of await api.get('/workflows')) await api.delete(`/workflows/${workflow_id}`);
  for (const { name } of await api.get('/shared-limits')) await api.delete(`/shared-limits/${name}`);
});

beforeAll(async () => {
  const executablePath = process.env
    .PATH!.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync);
  if (!executablePath) throw new Error('chromium is not on PATH. `npm run test:all` installs it.');
  const launching = chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  onCleanup(async () => (await launching).close());
  [browser, fileServe] = await Promise.all([launching, startOwnServe()]);
});

const hoursWest = new Date().getUTCHours() - 12;
/** A zone in which a file's tests begin between 12:00 and 13:00, so that none meets midnight or the end of a working day. */
export const MIDDAY_ZONE = hoursWest === 0 ? 'UTC' : `Etc/GMT${hoursWest < 0 ? '' : '+'}${hoursWest}`;

/** A tab that fails its test on a script error, a breach of the content policy or a request to another origin. */
export async function openTab(url: string, options?: BrowserContextOptions): Promise<Page> {
  const context = await browser.newContext({
    timezoneId: MIDDAY_ZONE,
    viewport: { width: 1400, height: 900 },
    ...options,
  });
  context.setDefaultTimeout(15_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  onCleanup(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** Builds a workflow through the API, and opens its sheet signed in. */
export async function openWorkflow(
  spec: WorkflowSpec,
  rows: object[] = [],
  { serve = fileServe, ...options }: BrowserContextOptions & { serve?: Serve } = {},
) {
  const sheet = await serve.api.build(spec);
  await sheet.addRows(rows, 'none');
  const page = await openTab(serve.link, options);
  await page.getByRole('link', { name: spec.name ?? 'Test' }).click();
  return { serve, sheet, page };
}

export const limiter = (inputs: Record<string, unknown>) => ({ action_id: 'rate_limiter', inputs });

export const postTo = (endpoint: string) => ({
  action_id: 'http_api_call',
  inputs: { method: 'POST', endpoint, body: [{ name: 'n', value: '{{input.n}}' }] },
});

export const numbered = (length: number) => Array.from({ length }, (_, index) => ({ n: `r${index + 1}` }));

export const csvOf = (rows: { n: string }[]) => `n\n${rows.map(({ n }) => `${n}\n`).join('')}`;

type Scope = Page | Locator;

export const button = (scope: Scope, name: string | RegExp) => scope.getByRole('button', { name, exact: true });
export const field = (scope: Scope, label: string) => scope.getByLabel(label, { exact: true });
export const region = (scope: Scope, name: string) => scope.getByRole('region', { name, exact: true });

export const sheetRow = (page: Page, number: number) =>
  page.getByRole('row').filter({ has: button(page, `Open row ${number.toLocaleString('en')}`) });

export async function openScreen(page: Page, title: string): Promise<void> {
  const link = page.getByRole('navigation').getByRole('link', { name: title });
  await link.click();
  await link.and(page.locator('[aria-current]')).waitFor();
}

export async function choose(scope: Scope, menu: string, item: string | RegExp): Promise<void> {
  await button(scope, menu).click();
  await scope.getByRole('menuitem', { name: item }).click();
}

export async function save(page: Page): Promise<void> {
  await button(page, 'Save').click();
  await page.getByText('Saved', { exact: true }).waitFor();
}

/** Waits for an element's text to match, and on a time-out reports the text that it had. */
export async function expectText(element: Locator, expected: string | RegExp): Promise<void> {
  let text = '';
  async function matches() {
    text = (await element.allInnerTexts()).join(' ').replace(/\s+/g, ' ');
    return typeof expected === 'string' ? text.includes(expected) : expected.test(text);
  }
  await until(matches, String(expected)).catch(() => {});
  expect(text).toMatch(expected);
}

export async function chooseFile(page: Page, name: string, content: string | Buffer): Promise<void> {
  const file = { name, mimeType: 'application/octet-stream', buffer: Buffer.from(content) };
  await page.getByLabel('CSV, TSV, Excel, JSON or JSON Lines file').setInputFiles(file);
}

export async function startImport(page: Page, name: string, content: string | Buffer): Promise<void> {
  await button(page, 'Import').click();
  await chooseFile(page, name, content);
}

export async function exportCsv(page: Page): Promise<Record<string, string>[]> {
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Export CSV').click()]);
  return parse(readFileSync(await download.path()), { columns: true, bom: true });
}
