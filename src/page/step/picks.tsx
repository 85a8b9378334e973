import { useMemo, useState } from 'preact/hooks';
import type { CellView } from '../../engine/views';
import { readPath } from '../../plugin/references';
import { asText } from '../format';
import { useLoad } from '../hooks';
import { Icon, IconButton } from '../ui/icon';
import { type Step, useWorkflow } from '../workflow/context';
import type { Pair } from './draft';
import { isBranch, linesOf, readSample, SampleLines } from './sample';

/** The last key that is a word, numbered if another output has that name. */
function nameFor(path: string[], picks: Pair[]): string {
  const word = path.findLast((key) => !/^\d+$/.test(key)) ?? 'item';
  let name = word;
  for (let number = 2; picks.some((pick) => pick.name === name); number++) name = `${word}_${number}`;
  return name;
}

/** By workflow and step, for as long as the tab is open: the last whole reply that was seen, and what was pasted. */
const remembered = new Map<string, { reply?: unknown; pasted?: string }>();

function useMemory({ action_instance_id }: Step) {
  const key = `${useWorkflow().workflow.workflow_id}:${action_instance_id}`;
  if (!remembered.has(key)) remembered.set(key, {});
  return remembered.get(key)!;
}

/** A row keeps its whole reply if it finished before outputs were picked, or if the reply had none of them. */
function wholeReplyIn({ outputs = {}, warning }: CellView, picks: Pair[]): unknown {
  const others = Object.entries(outputs).filter(([name]) => !warning || !picks.some((pick) => pick.name === name));
  const reply = isBranch(outputs.response_body) ? outputs.response_body : Object.fromEntries(others);
  if (picks.length === 0 || warning) return reply;
  const isPicked = Object.keys(outputs).every((name) => picks.some((pick) => pick.name === name));
  return !isPicked && picks.some(({ value }) => readPath(reply, asText(value)) !== undefined) ? reply : undefined;
}

/** The reply of the first finished row. */
function useStoredReply(step: Step): unknown {
  const { action_instance_id, inputs } = step;
  const { api, summary } = useWorkflow();
  const memory = useMemory(step);
  const hasOne = Boolean(summary.cells[action_instance_id]?.complete);
  useLoad(async () => {
    if (!hasOne) return;
    const { rows } = await api.listRows({ page_size: 1, status_filters: [{ action_instance_id, is: ['complete'] }] });
    const cell = rows[0]?.cells[action_instance_id];
    memory.reply = (cell && wholeReplyIn(cell, (inputs.pick_outputs ?? []) as Pair[])) ?? memory.reply;
  }, [hasOne]);
  return memory.reply;
}

/** The outputs to keep, and a sample reply in which a click picks one. */
export function Picks({ step, picks, onChange }: { step: Step; picks: Pair[]; onChange: (picks: Pair[]) => void }) {
  const stored = useStoredReply(step);
  const memory = useMemory(step);
  const [pasted, setPasted] = useState(memory.pasted ?? '');
  const lines = useMemo(() => linesOf(pasted.trim() ? readSample(pasted) : stored), [pasted, stored]);

  function toggle(path: string[]): void {
    const others = picks.filter(({ value }) => value !== path.join('.'));
    onChange(others.length < picks.length ? others : [...picks, { name: nameFor(path, picks), value: path.join('.') }]);
  }

  return (
    <>
      {picks.map((pick, index) => (
        <div class="line entry">
          {(['name', 'value'] as const).map((part) => (
            <input
              aria-label={`Output ${index + 1} ${part === 'name' ? 'name' : 'path'}`}
              placeholder={part === 'name' ? 'Name' : 'e.g. choices.0.message.content'}
              spellcheck={false}
              value={asText(pick[part])}
              onInput={(event) => onChange(picks.with(index, { ...pick, [part]: event.currentTarget.value }))}
            />
          ))}
          <IconButton
            icon="close"
            label={`Remove Output ${index + 1}`}
            onClick={() => onChange(picks.toSpliced(index, 1))}
          />
        </div>
      ))}
      <button type="button" class="small" onClick={() => onChange([...picks, { name: '', value: '' }])}>
        <Icon name="plus" /> Add an output
      </button>
      {lines.length > 0 && (
        <>
          <small>
            Click a value in {pasted.trim() ? 'your sample' : 'this reply, from a finished row,'} to keep it.
          </small>
          <SampleLines
            lines={lines}
            label="Sample reply"
            verb="Keep"
            isChosen={(path) => picks.some((pick) => pick.value === path.join('.'))}
            onClick={toggle}
          />
        </>
      )}
      <textarea
        aria-label="Paste a sample reply"
        placeholder={`Paste ${stored ? 'another' : 'a'} sample reply here, then click the values to keep`}
        rows={2}
        spellcheck={false}
        value={pasted}
        onInput={(event) => setPasted((memory.pasted = event.currentTarget.value))}
      />
      {pasted.trim() && lines.length === 0 && (
        <small class="warning">This sample is not a JSON object or list with values in it.</small>
      )}
    </>
  );
}
