import { join } from 'node:path';
import { Store } from '../../src/store/store';
import { onCleanup } from '../support/cleanup';
import { freshStore } from '../support/redis';
import { until } from '../support/wait';

function brokenProgram(onError?: (error: Error) => unknown) {
  const store = new Store({ ...freshStore(), onError }, 'library');
  onCleanup(() => store.close());
  return store.program([join(__dirname, 'broken.lua')]);
}

test.each([
  ['Lua', 'broken.lua', /broken\.lua:2: attempt to index/],
  ['a command', 'broken.command', /WRONGTYPE.*broken\.lua:3\b/],
])('an error of %s names its file and line', async (_, operation, message) => {
  await expect(brokenProgram()(operation)).rejects.toThrow(message);
});

test('so does a fault that the script works around', async () => {
  const errors: Error[] = [];
  await brokenProgram((error) => errors.push(error))('broken.caught');
  expect((await until(() => errors[0], 'the report')).message).toMatch(/WRONGTYPE.*broken\.lua:5\b/);
});
