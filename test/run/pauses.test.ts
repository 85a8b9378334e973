import { createSharedLimit } from '../../src';
import { onCleanup } from '../support/cleanup';
import { redisUrl } from '../support/redis';
import { until } from '../support/wait';
import { limiter, numbers, startJob } from './job';

const NO_CREDIT = { status: 429, body: { error: { code: 'insufficient_quota' } } };
const teamsCsv = (teams: string) => `Row Number,Team\n${[...teams].map((team, n) => `${n + 1},${team}\n`).join('')}`;

test('a hold is told once, in the words of the destination', async () => {
  let [refusals, callsSinceTold] = [0, 0];
  const refusal = () => ({ status: 429, headers: { 'retry-after': '1' }, body: `easy now ${++refusals}` });
  // A busy run looks seldom and can miss a short hold. So the refusals go on until one is told, and once more.
  const job = await startJob(1, () => {
    if (run.output.stderr.includes('is held until')) callsSinceTold++;
    return callsSinceTold <= 1 ? refusal() : undefined;
  });
  const run = job.start();
  const { code, stderr } = await run.exited;

  expect(stderr.match(/rate_limiter_1 is held until .*: HTTP 429: easy now/g)).toHaveLength(1);
  expect(code).toBe(0);
});

test("a key's paused lane is told, and the run ends only when the rows of other keys are through", async () => {
  const job = await startJob(teamsCsv('ab'), async ({ json }) => {
    if (json.n === '1') return NO_CREDIT;
    await until(() => run.output.stderr.includes('the key "a"'), 'the notice');
  });
  const run_if = { conditions: [{ conditions: [{ variable: '.team', operator: 'is', values: ['b'] }] }] };
  job.setSteps({ action_id: 'delay_step', inputs: { time: '2' }, run_if }, limiter({ key: '.team' }), job.call());
  const run = job.start();
  const { code, stderr } = await run.exited;

  expect(stderr).toMatch(/paused the rows of the key "a": .*insufficient_quota.*\n.*other keys/);
  expect(stderr).toMatch(/^rate_limiter_1 paused the rows of the key "a": .*\nMend the cause/m);
  expect(stderr).not.toContain('itself');
  expect([code, job.sent()]).toEqual([1, ['1', '2']]);
});

test('a run that is started again resumes a paused lane, though another lane has rows', async () => {
  let hasCredit = false;
  const job = await startJob(teamsCsv('abb'), ({ json }) => (json.n === '1' && !hasCredit ? NO_CREDIT : undefined));
  job.setSteps(limiter({ key: '.team', requests: '1', per: 'hour' }), job.call());
  const first = job.start();
  await until(() => first.output.stderr.includes('paused the rows of the key'), 'the lane to pause');
  await first.stop('SIGINT');

  hasCredit = true;
  job.setSteps(limiter({ key: '.team' }), job.call());
  expect((await job.run()).code).toBe(0);
  expect(job.sent().sort()).toEqual(['1', '1', '2', '3']);
});

test('a run says that it waits for a paused shared limit, and goes on at a resume', async () => {
  const job = await startJob(2);
  const settings = { rules: [{ max: 50, per: 'second' }] };
  const crm = createSharedLimit({
    connection: redisUrl(),
    namespace: job.env.ROWGATE_NAMESPACE,
    name: 'crm',
    settings,
  });
  onCleanup(() => crm.close());
  await crm.pause();
  job.setSteps(limiter({ shared_limit: 'crm' }), job.call());
  const run = job.start();
  await until(() => run.output.stderr.includes('crm is paused. The run waits'), 'the notice');
  expect(job.sent()).toEqual([]);

  await crm.resume();
  expect([(await run.exited).code, job.sent()]).toEqual([0, numbers(2)]);
});
