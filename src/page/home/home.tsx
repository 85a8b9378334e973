import { useState } from 'preact/hooks';
import type { WorkflowView } from '../../engine/views';
import { call } from '../api';
import { moment } from '../format';
import { LIVE_EVERY_MS, useLoad } from '../hooks';
import { goTo, linkTo } from '../routes';
import { Icon } from '../ui/icon';
import { NameDialog } from '../ui/name-dialog';
import { Pending, StaleNotice } from '../ui/notice';
import { UploadDialog } from './upload-dialog';
import { createFromTemplate, type Template, TEMPLATES } from './templates';

export function Home() {
  const {
    data: workflows,
    error,
    reload,
  } = useLoad(() => call<WorkflowView[]>('GET', '/workflows'), [], { everyMs: LIVE_EVERY_MS });
  const [chosen, setChosen] = useState<Template>();
  const [isUploading, setIsUploading] = useState(false);
  if (!workflows) return <Pending error={error} retry={reload} />;
  return (
    <main class="home stack">
      <StaleNotice error={error} />
      {workflows.length === 0 ? (
        <header class="hero">
          <h1>Send your rows at a pace the other side can take</h1>
          <p>Bring a file, set a rate and say where the rows go. Start from the template closest to your job.</p>
        </header>
      ) : (
        <>
          <h1>Workflows</h1>
          <ul class="card list">
            {workflows.map(({ workflow_id, name, last_run_at }) => (
              <li key={workflow_id}>
                <a class="line" href={linkTo(workflow_id)}>
                  <strong class="grow">{name}</strong>
                  <span class="muted">{last_run_at ? `Last run ${moment(last_run_at)}` : 'Not run yet'}</span>
                </a>
              </li>
            ))}
          </ul>
          <h2>Start another</h2>
        </>
      )}
      <div class="templates">
        {TEMPLATES.map((template) => (
          <button class="card template" onClick={() => setChosen(template)}>
            <span class="tile">
              <Icon name={template.icon} />
            </span>
            <strong>{template.name}</strong>
            <span class="muted grow">{template.purpose}</span>
            <span class="pill">{template.example}</span>
          </button>
        ))}
      </div>
      <div class="line">
        <button onClick={() => setIsUploading(true)}>
          <Icon name="upload" /> Upload a workflow file
        </button>
      </div>
      {isUploading && <UploadDialog onClose={() => setIsUploading(false)} />}
      {chosen && (
        <NameDialog
          title="New workflow"
          name={chosen.name}
          verb="Create workflow"
          save={async (name) => goTo(await createFromTemplate(name, chosen))}
          onClose={() => setChosen(undefined)}
        />
      )}
    </main>
  );
}
