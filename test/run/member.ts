import type { Job } from './job';

export const per = (max: number, per: string) => ({ rules: [{ max, per }] });
export const MEMBER = { action_id: 'rate_limiter', inputs: { shared_limit: 'crm' } };

export function declare(job: Job, shared_limits: unknown, first: object = MEMBER, name = 'Test') {
  job.write('workflow.json', JSON.stringify({ name, shared_limits, steps: [first, job.call()] }));
}
