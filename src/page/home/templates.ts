import type { Column, WorkflowView } from '../../engine/views';
import { call } from '../api';
import type { Settings } from '../shared-limits/api';
import type { IconName } from '../ui/icon';

export interface Template {
  name: string;
  icon: IconName;
  purpose: string;
  example: string;
  /** Made with the workflow. One that exists under this name is joined as it is. */
  sharedLimit?: { name: string; settings: Settings };
  /** Those that its limiter reads. */
  columns?: Column[];
  steps: { action_id: string; inputs: Record<string, unknown> }[];
}

const POST = { action_id: 'http_api_call', inputs: { method: 'POST' } };

export const TEMPLATES: Template[] = [
  {
    name: 'Pace an API',
    icon: 'gauge',
    purpose: 'Send every row to an API at an even rate, in order, with none dropped.',
    example: '100 a minute',
    steps: [{ action_id: 'rate_limiter', inputs: { requests: '100', per: 'minute' } }, POST],
  },
  {
    name: 'Daily outreach quota',
    icon: 'calendar',
    purpose: 'Contact a set number of leads each working day, in their own hours. The rest wait, oldest first.',
    example: '50 a day, Mon–Fri, 9 to 5',
    columns: [{ name: 'Timezone', type: 'string' }],
    steps: [
      {
        action_id: 'rate_limiter',
        inputs: {
          requests: '50',
          per: 'day',
          send_days: 'mon-fri',
          send_hours: '09:00-17:00',
          timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
          row_timezone: '{{input.timezone}}',
          skip_dates: `${new Date().getFullYear() + 1}-01-01`,
        },
      },
      POST,
    ],
  },
  {
    name: 'Import into a CRM',
    icon: 'upload',
    purpose: 'Send contacts a hundred to a call, and give each row its own result.',
    example: '100 rows a call, 10 calls a second',
    steps: [
      { action_id: 'rate_limiter', inputs: { requests: '10', per: 'second' } },
      {
        action_id: 'http_api_call',
        inputs: {
          method: 'POST',
          headers: [{ name: 'Authorization', value: 'Bearer {{secret.CRM_TOKEN}}' }],
          body: [{ name: 'inputs', value: '{{batch.items}}' }],
          batch_size: '100',
          batch_item: { properties: { email: '{{input.email}}' } },
          // Where a reply has its lists differs from one CRM to the next, and a guess could give a row another's result.
        },
      },
    ],
  },
  {
    name: 'Ask an LLM',
    icon: 'braces',
    purpose: 'Send a prompt for every row to a chat API, and keep each answer as one column.',
    example: '90,000 tokens a minute',
    sharedLimit: {
      name: 'llm',
      settings: {
        rules: [
          { max: 60, per: 'minute' },
          { max: 90_000, per: 'minute', of: 'tokens', read_from: 'usage.total_tokens' },
        ],
      },
    },
    steps: [
      { action_id: 'rate_limiter', inputs: { shared_limit: 'llm' } },
      {
        action_id: 'http_api_call',
        inputs: {
          method: 'POST',
          headers: [{ name: 'Authorization', value: 'Bearer {{secret.LLM_API_KEY}}' }],
          body_json: { model: 'your-model', messages: [{ role: 'user', content: '{{input.prompt}}' }] },
          timeout: '300',
          // Asking again costs tokens, but changes nothing.
          safe_to_repeat: true,
          pick_outputs: [{ name: 'answer', value: 'choices.0.message.content' }],
        },
      },
    ],
  },
  {
    name: 'Shed noisy events',
    icon: 'funnel',
    purpose: 'Let a few events through in each window, and drop the rest of the flood.',
    example: '10 in any minute',
    steps: [{ action_id: 'throttle', inputs: { limit: '10', window: '1min' } }, POST],
  },
  { name: 'Blank workflow', icon: 'plus', purpose: 'Choose every step yourself.', example: 'No steps', steps: [] },
];

/** Gives the new workflow's id. */
export async function createFromTemplate(
  name: string,
  { columns = [], steps, sharedLimit }: Template,
): Promise<string> {
  const shared_limits = sharedLimit && { [sharedLimit.name]: sharedLimit.settings };
  return (await call<WorkflowView>('POST', '/workflows', { name, inputs: columns, steps, shared_limits })).workflow_id;
}
