/** Where a limiter, as it is set up and placed, does not limit what it seems to. */
import {
  constantKey,
  excludesEveryRow,
  protectsNothing,
  type ChainProblem,
  type Neighbour,
  type Surroundings,
} from '../../src/plugin/chain-problems';
import type { ConditionGroup } from '../../src/plugin/conditions';
import { show } from '../../src/plugin/errors';

interface Inputs {
  key?: string;
  exclude?: ConditionGroup[];
  shared_limit?: string;
}

export function limiterProblems(inputs: Inputs, surroundings: Surroundings): ChainProblem[] {
  const { after } = surroundings;
  const nextLimiter = after.find((step) => step.parksRows);
  const behind = nextLimiter ? after.slice(0, after.indexOf(nextLimiter)) : after;
  const calls = behind.filter((step) => step.makesCall);
  return [
    ...protectsNothing(surroundings, 'slows no call down'),
    ...(nextLimiter && calls.length === 0 ? [limiterBehindLimiter(nextLimiter)] : []),
    ...unpacedCalls(calls, inputs),
    ...callsAhead(surroundings),
    ...constantKey(inputs.key, surroundings),
    ...excludesEveryRow(inputs.exclude),
  ];
}

function limiterBehindLimiter({ id }: Neighbour): ChainProblem {
  const message =
    'This limiter comes after another with no call between them. Rows can gather here and then leave faster than ' +
    'the first allows. To keep to two limits at once, use one limiter with a shared limit that has both rules.';
  return { stepId: id, code: 'pace_not_kept', message };
}

/** A shared limit gives a slot to every call that goes to the host of the first. */
function unpacedCalls([first, ...later]: Neighbour[], { shared_limit }: Inputs): ChainProblem[] {
  if (!first) return [];
  const goesElsewhere = ({ host }: Neighbour) => host !== undefined && first.host !== undefined && host !== first.host;
  const message =
    shared_limit === undefined
      ? `The limiter above counts rows, not calls, and ${show(first.title)} uses each row's slot. ` +
        'Put a limiter before this call, or give the one above a shared limit, which counts every call to one host.'
      : `This call goes to another host than ${show(first.title)}, so the shared limit ${show(shared_limit)} ` +
        'does not count it. Put a limiter before this call.';
  return later
    .filter((call) => shared_limit === undefined || goesElsewhere(call))
    .map(({ id }) => ({ stepId: id, code: 'pace_not_kept', message }));
}

/** Calls that stand before every limiter go as fast as they can, and use up what the host allows the paced ones. */
function callsAhead({ before, after }: Surroundings): ChainProblem[] {
  if (before.some((step) => step.parksRows)) return [];
  return before.flatMap(({ id, host }) => {
    const paced = host === undefined ? undefined : after.find((step) => step.host === host);
    if (!paced) return [];
    const message =
      `This call goes to the same host as ${show(paced.title)}, but no limiter comes before it, so it is not paced. ` +
      'Put both calls behind a limiter with a shared limit, which counts every call to one host.';
    return [{ stepId: id, code: 'pace_not_kept', message }];
  });
}
