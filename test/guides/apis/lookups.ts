import type { Script } from '../../support/destination';
import { allowance, tokenOf, TOO_FAST, UNKNOWN_TOKEN } from './limits';

const EMPLOYEES: Record<string, number> = { 'example.com': 120, 'example.org': 8, 'example.net': 45 };

/** 10 calls a second, of either kind. A job is pending when it is first asked about, and for as long as `isStuck`. */
export function lookupsApi() {
  const admits = allowance(10, 1000);
  const jobs: { domain: string; askings: number }[] = [];
  const queue = { isStuck: false };

  const script: Script = (call) => {
    if (tokenOf(call) !== 'your-key') return UNKNOWN_TOKEN;
    if (!admits(call)) return TOO_FAST;
    if (call.method === 'POST') {
      return { status: 202, body: { id: `j${jobs.push({ domain: call.json.domain, askings: 0 })}` } };
    }
    const id = call.url.replace('/jobs/', '');
    const job = jobs[Number(id.slice(1)) - 1];
    if (++job.askings === 1 || queue.isStuck) return { body: { id, state: 'pending' } };
    if (job.domain.startsWith('closed.')) return { body: { id, state: 'failed', error: 'No such company' } };
    return { body: { id, state: 'done', company: { employees: EMPLOYEES[job.domain] ?? 1 } } };
  };
  return { script, jobs, queue };
}
