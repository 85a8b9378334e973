import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { referencesIn } from '../../src/plugin/references';
import { ACTIONS } from '../../src/registry';
import { startTestServer } from '../support/server';

const SECTIONS = [
  'INPUTS',
  'OUTPUTS',
  'HOW TO CONFIGURE',
  'KEY NOTES',
  'WHERE IT FITS',
  'WHEN TO USE',
  'WHEN NOT TO USE',
];
const HEADING = new RegExp(`^(${SECTIONS.join('|')})$`, 'gm');

/** The sheet's inputs that a body reads, by reference or by path. */
function columnsReadBy(example: string): string[] {
  const references = referencesIn(JSON.parse(example)).filter(({ source }) => source === 'input');
  return [
    ...new Set([...references.map(({ path }) => path[0]), ...(example.match(/(?<=(key|variable)": "\.)\w+/g) ?? [])]),
  ];
}

describe.each(ACTIONS.map((action) => [action.id, action] as const))('the page of %s', (id, action) => {
  const page = () => readFileSync(join(__dirname, `../../action-detail/${id}.txt`), 'utf8');
  function section(heading: string) {
    const parts = page().split(HEADING);
    return parts[parts.indexOf(heading) + 1];
  }

  test('agrees with the definition', () => {
    const header = [
      `ACTION_ID: ${id}`,
      `NAME: ${action.name}`,
      `CATEGORY: ${action.category}`,
      `CREDITS: ${action.credits}`,
    ];
    expect(page().split('\n', 4)).toEqual(header);
    expect(page().match(HEADING)).toEqual(SECTIONS);

    const listed = [...section('INPUTS').matchAll(/^ *(\w+)\W+(required|optional)\b/gm)].map((match) => match.slice(1));
    expect(listed).toEqual(
      Object.entries(action.inputs).map(([name, { required }]) => [name, required ? 'required' : 'optional']),
    );
    for (const { name } of action.outputs) expect(section('OUTPUTS')).toContain(name);
    const siblings = ACTIONS.filter((other) => other !== action).map((other) => other.id);
    expect(section('WHEN NOT TO USE')).toMatch(new RegExp(siblings.join('|')));
  });

  test('has examples that configure a new step in full, with no warning', async () => {
    const { api } = await startTestServer();
    const examples = page().match(/^\{$[^]*?^\}$/gm) ?? [];
    expect(examples).not.toEqual([]);

    for (const example of examples) {
      // One step of each action stands before it, for the examples that read an earlier output.
      const steps = [...ACTIONS, action].map((step) => ({ action_id: step.id }));
      const sheet = await api.build({ columns: columnsReadBy(example), steps });
      const { body } = await sheet.steps.at(-1)!.request('PATCH', '', JSON.parse(example));
      expect(body).toEqual({ status: 200, data: expect.objectContaining({ missing_inputs: [] }) });
    }
  });
});
