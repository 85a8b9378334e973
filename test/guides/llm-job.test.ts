import { llmApi } from './apis/llm';
import { followGuide, linesOf } from './guide';

async function follow() {
  const { script, account } = llmApi();
  return { account, script, ...(await followGuide('llm-job', script)) };
}

test('the answers come in a column, also after a server error', async () => {
  const { api, script, runAsShown } = await follow();
  api.replyWith((call, index) => (index === 1 ? { status: 500 } : script(call, index)));
  await runAsShown(0);
  expect(api.calls).toHaveLength(6);
});

test('long reviews are slowed to the tokens that the API allows', async () => {
  const { account, write, run, tooFast } = await follow();
  // At the pace of the requests alone, these 6,500 tokens would come within two seconds.
  write('reviews.csv', `Id,Review\n${linesOf(13, (n) => `${n},${'Very good. '.repeat(180)}`)}`);
  expect((await run()).code).toBe(0);
  expect(account.answered).toBe(13);
  expect(tooFast()).toEqual([]);
});

test('when the credit runs out it writes what it has, and later asks only about the rest', async () => {
  const { account, run, runAsShown, results } = await follow();
  account.answersLeft = 2;
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringMatching(/paused itself.*credit is used up/) });
  expect(results().map((line) => line['http_api_call_1.outputs.mood'])).toEqual(['good', 'bad', '', '', '']);

  account.answersLeft = Infinity;
  await runAsShown(0);
  expect(account.answered).toBe(5);
});

test('a wrong path shows the whole reply, and --restart asks again', async () => {
  const { account, edit, run, results } = await follow();
  edit('workflow.json', 'choices.0.message.content', 'choices.0.text');
  await run();
  expect(results()[0]).toMatchObject({
    'http_api_call_1.outputs.mood': '',
    'http_api_call_1.outputs.response_body': expect.stringContaining('"content":"good"'),
  });

  edit('workflow.json', 'choices.0.text', 'choices.0.message.content');
  expect((await run('--restart')).code).toBe(0);
  expect(results()[0]['http_api_call_1.outputs.mood']).toBe('good');
  expect(account.answered).toBe(10);
});
