/**
 * Replies to a batch of three rows, whose input `n` is a, b and c, with the settings that read each and what becomes of
 * the rows. They are made up, after the shapes that providers document.
 */
export const SHAPES: [name: string, inputs: object, status: number, body: unknown, fates: string][] = [
  [
    'by position, the reply a bare list (Salesforce)',
    {},
    200,
    [
      { id: '1', success: true, errors: [] },
      { success: false, errors: [{ statusCode: 'INVALID_EMAIL_ADDRESS', message: 'bad address' }] },
      { id: '3', success: true, errors: [] },
    ],
    'complete failed complete',
  ],
  [
    'by id, unordered, failures apart (HubSpot)',
    {
      batch_results: 'results',
      batch_errors: 'errors',
      batch_row_id: '{{input.n}}',
      batch_result_id: 'trace',
      batch_error_id: 'context.trace',
    },
    207,
    {
      status: 'COMPLETE',
      results: [
        { id: '3', trace: 'c' },
        { id: '1', trace: 'a' },
      ],
      errors: [{ message: 'bad address', context: { trace: ['b'] } }],
    },
    'complete failed complete',
  ],
  [
    'a row that the reply leaves out',
    { batch_results: 'results', batch_row_id: '{{input.n}}', batch_result_id: 'trace' },
    200,
    { status: 'COMPLETE', results: [{ id: '1', trace: 'a' }] },
    'complete unknown unknown',
  ],
  [
    'by position, less the failed indices (Resend)',
    { batch_results: 'data', batch_errors: 'errors', batch_error_id: 'index' },
    200,
    { data: [{ id: '2' }, { id: '3' }], errors: [{ index: 0, message: 'bad address' }] },
    'failed complete complete',
  ],
  [
    'two lists of results (Mailchimp)',
    {
      batch_results: ['new_members', 'updated_members'],
      batch_errors: 'errors',
      batch_row_id: '{{input.n}}',
      batch_result_id: 'email_address',
      batch_error_id: 'email_address',
    },
    200,
    {
      new_members: [{ id: '3', email_address: 'C' }],
      updated_members: [{ id: '1', email_address: 'a' }],
      errors: [{ email_address: 'b', error: 'bad address' }],
    },
    'complete failed complete',
  ],
  [
    'a status for each (Microsoft Graph)',
    { batch_results: 'responses', batch_result_id: 'id' },
    200,
    {
      responses: [
        { id: '2', status: 429, headers: { 'Retry-After': '1' } },
        { id: '0', status: 201, body: {} },
        { id: '1', status: 400, body: { error: { message: 'bad address' } } },
      ],
    },
    'complete failed again',
  ],
  [
    'a list that is too short',
    { batch_results: 'records' },
    200,
    { records: [{ id: '1' }, { id: '2' }] },
    'unknown unknown unknown',
  ],
  ['one answer for all (SendGrid)', {}, 202, { job_id: 'j1' }, 'complete complete complete'],
  [
    'mixed results, and no word on how to read them',
    {},
    207,
    { results: [{ id: '1' }], errors: [{ message: 'bad address' }] },
    'unknown unknown unknown',
  ],
];
