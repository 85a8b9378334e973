import { count } from '../format';
import { linkTo } from '../routes';
import type { SharedLimit } from './api';

const MEMBERS_SHOWN = 10;

/** The busiest first. A step of a workflow is a link to its form. */
export function Members({ members }: Pick<SharedLimit['status'], 'members'>) {
  if (members.length === 0) return <p class="muted">Nothing uses it yet. Pick it in a workflow’s Rate Limiter.</p>;
  const busiestFirst = members.toSorted((a, b) => b.waiting - a.waiting);
  return (
    <ul class="list members" aria-label="Members">
      {busiestFirst.slice(0, MEMBERS_SHOWN).map(({ name, waiting, workflow_id, action_instance_id }) => (
        <li class="line">
          <span class="grow">{workflow_id ? <a href={linkTo(workflow_id, action_instance_id!)}>{name}</a> : name}</span>
          <span class={waiting > 0 ? 'pill rate_limited' : 'pill'}>
            {waiting > 0 ? `${count(waiting)} waiting` : 'None waiting'}
          </span>
        </li>
      ))}
      {members.length > MEMBERS_SHOWN && <li class="muted">and {count(members.length - MEMBERS_SHOWN)} more</li>}
    </ul>
  );
}
