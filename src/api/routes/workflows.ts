import { MAX_COLUMN_NAME_LENGTH, MAX_COLUMNS, type ColumnRequest } from '../../engine/views';
import { MAX_WORKFLOW_FILE_BYTES, MAX_WORKFLOW_NAME_LENGTH } from '../../engine/views';
import { FILE_SCHEMA } from '../../engine/workflow-file/format';
import type { Workflows, WorkflowSettings } from '../../engine/workflows';
import { parseSettings } from '../../plugin/long-numbers';
import { intakeUrl } from '../intake';
import { route, SHEET, WORKFLOW } from '../route';
import {
  columns,
  columnType,
  daysOrNull,
  flag,
  listOf,
  name,
  object,
  text,
  workflow,
  workflowWithSheets,
} from '../shapes';

async function withIntakeUrl(origin: string, reading: ReturnType<Workflows['get']>) {
  const { intakeToken: token, ...view } = await reading;
  return { ...view, intake_url: token ? intakeUrl(origin, { workflowId: view.workflow_id, token }) : null };
}

export const workflowRoutes = [
  route({
    method: 'POST',
    path: '/workflows',
    summary: 'Create a workflow from a workflow file, whole or not at all. A name alone makes an empty one',
    body: FILE_SCHEMA,
    checksOwnBody: true,
    maxBodyBytes: MAX_WORKFLOW_FILE_BYTES,
    parse: parseSettings,
    data: workflow,
    async handle({ engine, body, warn }) {
      const { workflow, warnings } = await engine.workflowFiles.upload(body);
      warn(warnings);
      return workflow;
    },
  }),
  route({
    method: 'GET',
    path: `${WORKFLOW}/file`,
    summary: 'Get a workflow as a workflow file, with references to secrets in place of typed tokens',
    data: FILE_SCHEMA,
    async handle({ engine, workflowId, warn }) {
      const { file, warnings } = await engine.workflowFiles.download(workflowId);
      warn(warnings);
      return file;
    },
  }),
  route({
    method: 'GET',
    path: '/workflows',
    summary: 'List the workflows, oldest first',
    data: listOf(workflow),
    handle: ({ engine }) => engine.workflows.list(),
  }),
  route({
    method: 'GET',
    path: WORKFLOW,
    summary: 'Get a workflow',
    data: workflowWithSheets,
    handle: ({ engine, workflowId, origin }) => withIntakeUrl(origin, engine.workflows.get(workflowId)),
  }),
  route<WorkflowSettings>({
    method: 'PATCH',
    path: WORKFLOW,
    summary: "Change a workflow's settings",
    body: object({}, { name: name(MAX_WORKFLOW_NAME_LENGTH), keep_finished_days: daysOrNull }),
    data: workflowWithSheets,
    handle: ({ engine, workflowId, body, origin }) => withIntakeUrl(origin, engine.workflows.update(workflowId, body)),
  }),
  route({
    method: 'DELETE',
    path: WORKFLOW,
    summary: 'Delete a workflow with its rows',
    data: workflowWithSheets,
    handle: ({ engine, workflowId, origin }) => withIntakeUrl(origin, engine.workflows.remove(workflowId)),
  }),
  route({
    method: 'PUT',
    path: `${WORKFLOW}/intake`,
    summary: 'Give the workflow a new address for incoming rows, which ends the one before',
    data: object({ intake_url: text }),
    handle: async ({ engine, workflowId, origin }) => ({
      intake_url: intakeUrl(origin, { workflowId, token: await engine.intake.open(workflowId) }),
    }),
  }),
  route({
    method: 'DELETE',
    path: `${WORKFLOW}/intake`,
    summary: "End the workflow's address for incoming rows",
    data: object({ intake_url: { type: 'null' } }),
    handle: ({ engine, workflowId }) => engine.intake.end(workflowId).then(() => ({ intake_url: null })),
  }),
  route<ColumnRequest[]>({
    method: 'POST',
    path: `${SHEET}/inputs`,
    summary: 'Add inputs to the sheet',
    body: listOf(
      object(
        { name: name(MAX_COLUMN_NAME_LENGTH), type: columnType },
        { description: { type: 'string', maxLength: 2000 }, unique: flag, remove_repeats: flag },
      ),
      MAX_COLUMNS,
    ),
    data: columns,
    handle: ({ engine, workflowId, body }) => engine.columns.add(workflowId, body),
  }),
  route({
    method: 'GET',
    path: `${SHEET}/inputs`,
    summary: "List the sheet's inputs",
    data: columns,
    handle: ({ engine, workflowId }) => engine.columns.list(workflowId),
  }),
  route({
    method: 'DELETE',
    path: `${SHEET}/inputs/:name`,
    summary: 'Delete an input',
    data: columns,
    handle: ({ engine, workflowId, name }) => engine.columns.remove(workflowId, name),
  }),
];
