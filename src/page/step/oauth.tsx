import { useEffect, useId, useState } from 'preact/hooks';
import { isRecord } from '../../plugin/values';
import { useTask } from '../hooks';
import { Icon } from '../ui/icon';
import { ErrorNotice, Notice } from '../ui/notice';
import { type Step, useWorkflow } from '../workflow/context';
import type { Pair } from './draft';
import { OAUTH_LABELS } from './messages';
import { Pairs } from './pairs';
import { ReferenceInput } from './reference-input';

const TEXTS = [
  ['token_url', 'https://login.example.com/oauth/token', 'Where the provider gives out tokens.'],
  ['client_id', 'my-app', 'The ID that the provider gave your app.'],
  ['client_secret', '{{secret.CRM_CLIENT}}', 'Name the secret that holds it. Do not type the value here.'],
  ['refresh_token', '{{secret.CRM_REFRESH}}', 'Also a secret. Leave it empty if the app signs in as itself.'],
  ['scope', 'contacts.write', 'Only if the provider asks for one.'],
] as const;

type OAuth = Partial<Record<(typeof TEXTS)[number][0] | 'client_auth', string>> & { params?: Pair[] };

interface OAuthProps {
  step: Step;
  value: unknown;
  onChange: (value: OAuth | null) => void;
}

export function OAuthFields({ step, value, onChange }: OAuthProps) {
  const id = useId();
  if (!isRecord(value)) {
    return (
      <div class="line">
        <button type="button" class="small" onClick={() => onChange({})}>
          <Icon name="plus" /> Use OAuth
        </button>
      </div>
    );
  }
  const oauth = value as OAuth;
  return (
    <div class="fields opened">
      {TEXTS.map(([name, example, description]) => (
        <div class="field wide">
          <label for={`${id}-${name}`}>{OAUTH_LABELS[name]}</label>
          <ReferenceInput
            id={`${id}-${name}`}
            aria-describedby={`${id}-${name}-notes`}
            label={OAUTH_LABELS[name]}
            placeholder={`e.g. ${example}`}
            value={oauth[name] ?? ''}
            onChange={(text) => onChange({ ...oauth, [name]: text })}
          />
          <small id={`${id}-${name}-notes`}>{description}</small>
        </div>
      ))}
      <div class="field wide">
        <label for={`${id}-auth`}>{OAUTH_LABELS.client_auth}</label>
        <select
          id={`${id}-auth`}
          value={oauth.client_auth ?? 'body'}
          onChange={(event) => onChange({ ...oauth, client_auth: event.currentTarget.value })}
        >
          <option value="body">In the request’s body</option>
          <option value="basic">As Basic authentication</option>
        </select>
      </div>
      <fieldset class="field wide">
        <legend>{OAUTH_LABELS.params}</legend>
        <small>Anything else that the provider wants in the request for a token, such as audience.</small>
        <Pairs
          label={OAUTH_LABELS.params}
          pairs={oauth.params ?? []}
          allowsJson={false}
          onChange={(params) => onChange({ ...oauth, params })}
        />
      </fieldset>
      <TokenTrial step={step} onRemove={() => onChange(null)} />
    </div>
  );
}

/** It tries what is saved, with the first row if the credentials depend on a row. The token never reaches the page. */
function TokenTrial({ step, onRemove }: { step: Step; onRemove: () => void }) {
  const { api, drafts } = useWorkflow();
  const id = step.action_instance_id;
  const isSaved = drafts[id]?.inputs.oauth === undefined;
  const task = useTask([step.revision, isSaved]);
  const [result, setResult] = useState<{ ok: boolean; reason: string | null; revision: string }>();
  useEffect(() => setResult(undefined), [id]);
  const shown = isSaved && !task.busy && result?.revision === step.revision ? result : undefined;

  async function getToken(): Promise<void> {
    setResult(undefined);
    const { rows } = await api.listRows({ page_no: 1, page_size: 1 });
    setResult({ ...(await api.tryToken(id, rows[0]?.row_id)), revision: step.revision });
  }

  return (
    <div class="field wide">
      <div class="line">
        <button type="button" class="small" aria-disabled={!isSaved} onClick={() => isSaved && task.start(getToken)}>
          Get a token
        </button>
        <small class="grow" aria-live="polite">
          {!isSaved ? 'Save first, and then try it.' : task.busy ? 'Asking…' : shown?.ok && 'That worked.'}
        </small>
        <button type="button" class="small quiet" onClick={onRemove}>
          Remove OAuth
        </button>
      </div>
      {shown && !shown.ok && <Notice tone="error">That did not work. {shown.reason}</Notice>}
      <ErrorNotice error={task.error} />
    </div>
  );
}
