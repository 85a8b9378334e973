import { useEffect, useRef, useState } from 'preact/hooks';
import type { Action } from '../api';
import { asText, countOf } from '../format';
import { goTo, linkTo } from '../routes';
import { Icon, IconButton, type IconName } from '../ui/icon';
import { Menu } from '../ui/menu';
import { ErrorNotice, Notice } from '../ui/notice';
import { hasFault, missingLabels, type Step, useWorkflow, useWorkflowTask } from './context';
import { DownloadDialog } from './download-dialog';
import { placeFor } from './placement';
import { WorkflowSettings } from './settings-dialog';

const iconFor = (action: Action): IconName => (action.is_limiter ? 'gauge' : action.makes_call ? 'send' : 'step');

/** A step's required inputs in a few words. */
function describe({ action, inputs }: Step): string {
  if (action.is_limiter) {
    const rate = inputs.requests && `${asText(inputs.requests)} per ${asText(inputs.per)}`;
    return [rate, inputs.shared_limit && `shares ${asText(inputs.shared_limit)}`]
      .filter(Boolean)
      .map(asText)
      .join(' · ');
  }
  return action.inputs
    .filter(({ name, required }) => required && typeof inputs[name] === 'string')
    .map(({ name, label, type }) => `${type === 'number' ? `${label} ` : ''}${asText(inputs[name])}`)
    .join(' · ');
}

/** For each limiter, the steps that stand between it and the first call that it paces. */
function findDetours(steps: Step[]): { limiter: Step; between: Step[]; call: Step }[] {
  return steps.flatMap((limiter, index) => {
    const later = steps.slice(index + 1);
    const distance = later.findIndex(({ action }) => action.makes_call || action.is_limiter);
    const call = later[distance];
    if (!limiter.action.is_limiter || distance === 0 || !call?.action.makes_call) return [];
    // The server's own words about this limiter come first.
    if (limiter.problems.length > 0) return [];
    return [{ limiter, between: later.slice(0, distance), call }];
  });
}

export function Chain({ current }: { current?: Step }) {
  const { workflow, steps, columns, summary, catalogue, drafts, api, apply } = useWorkflow();
  const task = useWorkflowTask();
  const [showsSettings, setShowsSettings] = useState(false);
  const [showsDownload, setShowsDownload] = useState(false);

  const add = (action: Action) =>
    task.start(async () =>
      goTo(
        workflow.workflow_id,
        (await apply(api.addStep(action.action_id, placeFor(action, steps)))).action_instance_id,
      ),
    );

  function remark(step: Step): string | undefined {
    if (drafts[step.action_instance_id]) return 'Unsaved changes';
    if (step.missing_inputs.length > 0) return `Needs ${missingLabels(step)}`;
    if (hasFault(step)) return 'Not set up';
    if (step.problems.length > 0) return countOf(step.problems.length, 'problem');
    return step.limiter?.paused ? 'Paused' : undefined;
  }

  return (
    <nav class="chain stack" aria-label="Chain">
      <header class="line">
        <h1 class="grow">{workflow.name}</h1>
        <IconButton icon="download" label="Download the workflow" onClick={() => setShowsDownload(true)} />
        <IconButton icon="pencil" label="Workflow settings" onClick={() => setShowsSettings(true)} />
      </header>
      {showsSettings && <WorkflowSettings onClose={() => setShowsSettings(false)} />}
      {showsDownload && <DownloadDialog onClose={() => setShowsDownload(false)} />}
      <ol>
        <ChainLink
          href={linkTo(workflow.workflow_id)}
          place={0}
          isCurrent={!current}
          icon="table"
          title="Sheet"
          detail={`${countOf(summary.total_count, 'row')}, ${countOf(columns.length, 'column')}`}
        />
        {steps.map((step, index) => (
          <ChainLink
            key={step.action_instance_id}
            href={linkTo(workflow.workflow_id, step.action_instance_id)}
            place={index + 1}
            isCurrent={step === current}
            icon={iconFor(step.action)}
            title={step.title}
            detail={describe(step)}
            remark={remark(step)}
          />
        ))}
      </ol>
      <Menu
        label="Add a step"
        buttonClass="dashed"
        items={catalogue.map((action) => ({
          label: action.name,
          detail: action.description,
          choose: () => add(action),
        }))}
      >
        <Icon name="plus" /> Add a step
      </Menu>
      <ErrorNotice error={task.error} />
      {findDetours(steps).map(({ limiter, between, call }) => (
        <Notice tone="warning">
          Move {between.map(({ title }) => title).join(' and ')} above {limiter.title}. A step between the limiter and{' '}
          {call.title} can waste slots or let calls bunch up.
        </Notice>
      ))}
    </nav>
  );
}

interface ChainLinkProps {
  href: string;
  /** In the chain, where the sheet is 0. */
  place: number;
  isCurrent: boolean;
  icon: IconName;
  title: string;
  detail: string;
  /** Something that wants attention. It takes the place of `detail`. */
  remark?: string;
}

function ChainLink({ href, place, isCurrent, icon, title, detail, remark }: ChainLinkProps) {
  const element = useRef<HTMLLIElement>(null);
  // In a narrow window the chain scrolls sideways.
  useEffect(() => {
    if (isCurrent) element.current!.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }, [isCurrent, place]);
  return (
    <li ref={element}>
      <a class="card" href={href} aria-current={isCurrent ? 'page' : undefined}>
        <span class="tile">
          <Icon name={icon} />
        </span>
        <span class="grow">
          <strong class="clip">{title}</strong>
          <small class={remark ? 'clip warning' : 'clip'}>{remark ?? detail}</small>
        </span>
      </a>
    </li>
  );
}
