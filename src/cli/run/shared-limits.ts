/** The shared limits of a workflow file. */
import type { Engine } from '../../engine/engine';
import type { NodeView } from '../../engine/views';
import { differencesOf } from '../../gate/shared/declare';
import { namesSharedLimit } from '../../plugin/configure';
import { hasCode } from '../../plugin/errors';
import { ACTIONS } from '../../registry';
import type { SharedLimitSettings } from '../../gate/shared/settings';
import type { Progress } from './progress';
import type { WorkflowFile } from './workflow-file';

export function usesSharedLimit({ sharedLimits, steps }: WorkflowFile): boolean {
  const isMember = ({ actionId, body }: (typeof steps)[number]) =>
    ACTIONS.some((action) => action.id === actionId && namesSharedLimit(action, body));
  return sharedLimits.size > 0 || steps.some(isMember);
}

export const limitsNamedBy = (steps: NodeView[]): string[] => [
  ...new Set(steps.flatMap(({ inputs }) => (inputs.shared_limit as string | undefined) ?? [])),
];

/** Stores what is new or changed, unless it is a dry run. Gives the settings that apply to each declared limit. */
export async function declareLimits(
  engine: Engine,
  { sharedLimits }: WorkflowFile,
  progress: Progress,
  options?: { isDryRun: boolean },
): Promise<Map<string, SharedLimitSettings>> {
  const applying = new Map<string, SharedLimitSettings>();
  for (const [name, declaration] of sharedLimits) {
    const before = await engine.sharedLimits.settingsOf(name).catch((error: unknown) => {
      if (!hasCode(error, 'not_found')) throw error;
    });
    const { settings, differences } = await engine.sharedLimits.declare(name, declaration, options);
    for (const { key, stored, declared } of before ? differencesOf(before, { ...settings }) : []) {
      const verb = options?.isDryRun ? 'would change' : 'changes';
      progress.say(
        `Notice: this file ${verb} the ${key} setting of the shared limit ${name} from ${stored} to ${declared}.`,
      );
    }
    for (const difference of differences) progress.say(`Warning: ${difference}`);
    applying.set(name, settings);
  }
  return applying;
}
