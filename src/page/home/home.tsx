import { useState } from 'preact/hooks';
import type { WorkflowView } from '../../engine/views';
import { call } from '../api';
import { moment } from '../format';
import { useLoad, useTask } from '../hooks';
import { goTo, linkTo } from '../routes';
import { Dialog } from '../ui/dialog';
import { Icon } from '../ui/icon';
import { ErrorNotice, Pending } from '../ui/notice';
import { createFromTemplate, type Template, TEMPLATES } from './templates';

export function Home() {
  const { data: workflows, error, reload } = useLoad(() => call<WorkflowView[]>('GET', '/workflows'), []);
  const [chosen, setChosen] = useState<Template>();
  if (!workflows) return <Pending error={error} retry={reload} />;
  return (
    <main class="home stack">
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
      {chosen && <NameDialog template={chosen} onClose={() => setChosen(undefined)} />}
    </main>
  );
}

function NameDialog({ template, onClose }: { template: Template; onClose: () => void }) {
  const [name, setName] = useState(template.name);
  const task = useTask();
  function submit(event: Event): void {
    event.preventDefault();
    task.start(async () => goTo(await createFromTemplate(name.trim(), template)));
  }
  return (
    <Dialog title="New workflow" busy={task.busy} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <div class="field">
          <label for="workflow-name">Name</label>
          <input
            id="workflow-name"
            required
            autofocus
            value={name}
            onFocus={(event) => event.currentTarget.select()}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </div>
        <ErrorNotice error={task.error} />
        <footer class="line end">
          <button class="primary" disabled={task.busy}>
            Create workflow
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
