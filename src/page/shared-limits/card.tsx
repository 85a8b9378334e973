import { useState } from 'preact/hooks';
import { count, moment } from '../format';
import { useTask } from '../hooks';
import { Icon, IconButton } from '../ui/icon';
import { ErrorNotice } from '../ui/notice';
import { type Rule, type SharedLimit, sharedLimitsApi } from './api';
import { DeleteDialog } from './delete-dialog';
import { Members } from './members';
import { LimitNotices } from './notices';
import { ProxyUrl } from './proxy-url';
import { describeRule, rulesOf } from './rules';
import { SettingsDialog } from './settings-dialog';
import { opensAt, usedUp } from './stops';

const PLANS_SHOWN = 5;

function RuleUse({ rule, used }: { rule: Rule; used?: number | null }) {
  const title = describeRule(rule);
  const plans = Object.entries(rule.max_by_key ?? {}).map(([key, max]) => `${key} gets ${count(max)}`);
  return (
    <li>
      <div class="line">
        <span class="grow">
          <strong>{title}</strong>
          {rule.timezone && <small> from midnight in {rule.timezone}</small>}
        </span>
        {typeof used === 'number' && <span class="muted">{count(Math.round(used))} used</span>}
      </div>
      {typeof used === 'number' && <progress aria-label={title} max={rule.max} value={used} />}
      {plans.length > 0 && (
        <small>
          But {plans.slice(0, PLANS_SHOWN).join(', ')}
          {plans.length > PLANS_SHOWN && `, and ${count(plans.length - PLANS_SHOWN)} more`}
        </small>
      )}
    </li>
  );
}

function describePace(limit: SharedLimit): string {
  const { settings, status } = limit;
  if (status.paused) return 'Paused';
  const spent = usedUp(limit);
  if (spent) return `Stopped by ${spent.rules}`;
  if (status.held_until && opensAt(limit)) return 'On hold';
  if (settings.learn === false) return 'As the rules say; learning is off';
  const percent = Math.floor(status.learned_share * 100);
  return percent >= 100 ? 'Full' : `${percent}% of the rules, learnt from refusals`;
}

export function LimitUse({ limit }: { limit: SharedLimit }) {
  const { settings, status } = limit;
  const nextAt = !status.paused && opensAt(limit);
  return (
    <div class="halves">
      <ul class="rule-uses stack" aria-label="Rules">
        {rulesOf(settings).map((rule, index) => (
          <RuleUse rule={rule} used={status.used?.[index]} />
        ))}
      </ul>
      <div class="stack">
        <dl>
          <dt>Pace</dt>
          <dd>{describePace(limit)}</dd>
          {nextAt && (
            <>
              <dt>Next call</dt>
              <dd>{moment(nextAt).replace(/^(at|on) /, '')}</dd>
            </>
          )}
          <dt>In flight</dt>
          <dd>
            {count(status.in_flight)}
            {settings.max_in_flight &&
              ` (at most ${count(settings.max_in_flight)}${settings.per_key ? ' for each key' : ''})`}
          </dd>
          <dt>Waiting</dt>
          <dd>{count(status.waiting)}</dd>
        </dl>
        <Members members={status.members} />
      </div>
    </div>
  );
}

/** One shared limit as it is now, with its controls. */
export function LimitCard({ limit, reload }: { limit: SharedLimit; reload: () => Promise<void> }) {
  const { name, settings, status, proxy_url } = limit;
  const [dialog, setDialog] = useState<'edit' | 'delete'>();
  const task = useTask();
  const close = () => setDialog(undefined);
  return (
    <section class="card shared-limit stack" aria-label={name}>
      <header class="line">
        <h2 class="grow">{name}</h2>
        <button
          class="small"
          onClick={() => task.start(() => sharedLimitsApi.setPaused(name, !status.paused).then(reload))}
        >
          <Icon name={status.paused ? 'play' : 'pause'} /> {status.paused ? 'Resume' : 'Pause'}
        </button>
        <button class="small" onClick={() => setDialog('edit')}>
          Edit
        </button>
        <IconButton icon="trash" label="Delete" onClick={() => setDialog('delete')} />
      </header>
      <ErrorNotice error={task.error} />
      <LimitNotices limit={limit} reload={reload} />
      <LimitUse limit={limit} />
      {proxy_url && <ProxyUrl url={proxy_url} upstream={settings.upstream!} />}
      {dialog === 'edit' && <SettingsDialog limit={limit} onSaved={reload} onClose={close} />}
      {dialog === 'delete' && <DeleteDialog limit={limit} onDeleted={reload} onClose={close} />}
    </section>
  );
}
