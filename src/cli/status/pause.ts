/** `rowgate pause` and `rowgate resume`. */
import { RowgateError } from '../../plugin/errors';
import type { StoreOptions } from '../options';
import { print } from '../print';
import { count } from '../run/wording';
import type { Terminal } from '../terminal';
import { quoted } from './describe';
import { withNamespace, type Flow, type Namespace } from './namespace';
import { limitersOf, sharedLimitId } from './read-status';

const NAMES_SHOWN = 20;

export type Verb = 'pause' | 'resume';
type Target = Flow | { kind: 'shared limit'; id: string; name: string };

const titleOf = ({ kind, name }: Target) => `${kind} ${quoted(name)}`;

async function findTarget({ flows, sharedLimits }: Namespace, typed: string, verb: Verb): Promise<Target> {
  const limits = (await sharedLimits.names()).map((name): Target => ({
    kind: 'shared limit',
    id: sharedLimitId(name),
    name,
  }));
  const all = [...flows, ...limits];
  const byId = all.find(({ id }) => id === typed);
  const named = byId ? [byId] : all.filter(({ name }) => name.normalize() === typed.trim().normalize());
  if (named.length === 1) return named[0]!;
  if (named.length > 1) {
    const choices = named.map((target) => `\n  rowgate ${verb} ${target.id}   # the ${target.kind}`);
    const message = `${quoted(typed)} is the name of more than one, so nothing was changed. Give the id of yours:`;
    throw new RowgateError('ambiguous_name', message + choices.join(''));
  }
  const known = all.slice(0, NAMES_SHOWN).map((target) => `\n  ${titleOf(target)}`);
  if (all.length > NAMES_SHOWN)
    known.push(`\n  and ${count(all.length - NAMES_SHOWN)} more, which rowgate status lists`);
  throw new RowgateError(
    'not_found',
    `No workflow, live run or shared limit is named ${quoted(typed)}. ` +
      (all.length > 0 ? `These are here:${known.join('')}` : 'There is none here.'),
  );
}

/** Gives what else the user should know. */
async function setFlow(namespace: Namespace, flow: Flow, verb: Verb): Promise<{ waiting: number; notes: string[] }> {
  const limiters = await limitersOf(flow);
  if (limiters.length === 0) {
    throw new RowgateError('not_found', `The ${titleOf(flow)} has no limiter, so there is nothing to ${verb}.`);
  }
  const statuses = await Promise.all(
    limiters.map(({ action_instance_id }) => flow.engine.limiters[verb](flow.workflowId, action_instance_id)),
  );
  const waiting = statuses.reduce((sum, status) => sum + status.waiting, 0);
  if (verb === 'pause') return { waiting, notes: [] };

  const notes: string[] = [];
  for (const name of new Set(limiters.flatMap(({ shared_limit }) => shared_limit ?? []))) {
    const { status } = await namespace.sharedLimits.get(name);
    if (status.paused)
      notes.push(`Its shared limit is still paused. To resume that: rowgate resume ${sharedLimitId(name)}`);
  }
  if (flow.kind === 'workflow' && !namespace.isServerRunning) notes.push('Its rows move once a server is running.');
  return { waiting, notes };
}

export async function setPaused(verb: Verb, name: string, options: StoreOptions, { stdout }: Terminal): Promise<void> {
  const lines = await withNamespace(options, async (namespace) => {
    const target = await findTarget(namespace, name, verb);
    const { waiting, notes = [] }: { waiting: number; notes?: string[] } =
      target.kind === 'shared limit'
        ? (await namespace.sharedLimits.setPaused(target.name, verb === 'pause')).status
        : await setFlow(namespace, target, verb);
    return [
      `${verb === 'pause' ? 'Paused' : 'Resumed'} the ${titleOf(target)}, with ${count(waiting)} waiting.`,
      ...notes,
    ];
  });
  await print(stdout, [`${lines.join('\n')}\n`]);
}
