import type { Script } from '../support/destination';
import { HEAVY_TEST_MS, until } from '../support/wait';
import { limiter, startJob } from './job';

jest.setTimeout(HEAVY_TEST_MS);

const byText: Script = ({ json }) => (json.text === 'lost' ? 'reset' : { status: json.text === 'typo' ? 422 : 200 });

async function startMailing() {
  const job = await startJob(1, byText);
  const call = job.call({ body: ['to', 'text'].map((name) => ({ name, value: `{{input.${name}}}` })) });
  const use = (more: object = {}, pace?: object) =>
    job.write(
      'workflow.json',
      JSON.stringify({ name: 'Test', unique_by: 'to', steps: [limiter(pace), call], ...more }),
    );
  const write = (lines: string[]) => job.write('rows.csv', `to,text\n${lines.join('\n')}\n`);
  /** Gives how the run ended, with what it sent. */
  async function send(lines: string[], ...flags: string[]) {
    write(lines);
    const before = job.destination.calls.length;
    const ended = await job.run(...flags);
    return { ...ended, sent: job.destination.calls.slice(before).map(({ json }) => `${json.to},${json.text}`) };
  }
  use();
  return { ...job, use, write, send };
}

test('a mended line is sent with no flag, and a complete one that differs only under resend', async () => {
  const job = await startMailing();
  await job.send(['ann,hi', 'bob,typo', 'cy,typo']);
  const mended = ['ann,new', 'bob,hi', 'cy,typo', 'bob,second'];
  const told = expect.stringMatching(/1 row will take new values[^]*1 complete row differs/);
  expect(await job.send(mended, '--dry-run')).toMatchObject({ stderr: told, sent: [] });
  expect(await job.send(mended)).toMatchObject({ code: 1, stderr: told, sent: ['bob,hi'] });

  job.use({ on_duplicate: 'resend' });
  expect(await job.send(mended.slice(0, 2))).toMatchObject({ code: 0, sent: ['ann,new'] });
  expect(await job.send(mended.slice(0, 2))).toMatchObject({ code: 0, sent: [] });
});

test('a row whose call may have arrived takes its new values only when it is to be sent again', async () => {
  const job = await startMailing();
  await job.send(['ann,lost']);
  expect(await job.send(['ann,hi'], '--retry-failed')).toMatchObject({
    stderr: expect.stringContaining('a call with the old values may have arrived'),
    sent: [],
  });
  expect(await job.send(['ann,hi'], '--retry-failed', '--retry-unknown')).toMatchObject({ code: 0, sent: ['ann,hi'] });
});

test('a waiting row leaves with its new values, however far down the file its line is', async () => {
  const job = await startMailing();
  job.use({}, { requests: '1', per: 'hour' });
  job.write(['ann,hi', 'bob,old']);
  const first = job.startOnTerminal();
  await until(() => first.output.stderr.includes('next at'), 'the second row to wait');
  await first.stop();

  job.use();
  const { code, sent } = await job.send([...Array<string>(3000).fill('ann,hi'), 'bob,new']);
  expect({ code, sent }).toEqual({ code: 0, sent: ['bob,new'] });
});
