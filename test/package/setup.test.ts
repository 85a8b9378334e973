import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { tempDir } from '../support/cleanup';
import { spawnProgram } from '../support/process';

const SCRIPT = resolve(__dirname, '../../scripts/setup/programs.mjs');

/** Shell code that puts a program at `path`. */
const create = (path: string) => `printf '#!/bin/sh\\necho it runs\\n' > "${path}"; /bin/chmod +x "${path}"`;

const PASS_THROUGH = { sudo: 'exec "$@"', env: 'shift; exec "$@"' };

/** A machine whose whole PATH is these shell scripts, so that no real package manager can be reached. */
function machineWith(programs: Record<string, string>) {
  const [bin, cwd] = [tempDir(), tempDir()];
  const history = join(cwd, 'history');
  for (const [name, code] of Object.entries(programs)) {
    writeFileSync(join(bin, name), `#!/bin/sh\necho ${name} "$@" >> "${history}"\n${code}\n`, { mode: 0o755 });
  }
  const run = (program: string, args: string[]) =>
    spawnProgram(program, args, { cwd, env: { PATH: bin, BIN: bin } }).exited;
  return {
    setUp: (tool: string) => run(process.execPath, [SCRIPT, tool]),
    launch: (name: string) => run(join(cwd, 'node_modules/.bin', name), []),
    history: () => (existsSync(history) ? readFileSync(history, 'utf8') : ''),
  };
}

describe('the set-up behind npm test, npm start and npm run demo', () => {
  test('says and installs nothing when Redis is there', async () => {
    const machine = machineWith({ 'redis-server': '', 'apt-get': '', brew: '', ...PASS_THROUGH });
    expect(await machine.setUp('redis')).toMatchObject({ code: 0, stderr: '' });
    expect(machine.history()).not.toMatch(/apt-get|brew/);
  });

  test.each([
    ['redis', 'redis-server', 'valkey-server'],
    ['chromium', 'chromium', 'google-chrome'],
  ])('gives %s the name %s when the machine has %s', async (tool, name, substitute) => {
    const machine = machineWith({ [substitute]: 'echo the substitute' });
    expect((await machine.setUp(tool)).code).toBe(0);
    expect((await machine.launch(name)).stdout).toBe('the substitute\n');
  });

  test.each([
    ['apt', { 'apt-get': `[ "$2" = install ] && { ${create('$BIN/redis-server')}; }`, ...PASS_THROUGH }],
    ['Homebrew', { brew: `[ "$*" = "install redis" ] && { ${create('$BIN/redis-server')}; }` }],
  ])('installs Redis with %s, and says so', async (manager, programs) => {
    const result = await machineWith(programs).setUp('redis');
    expect(result).toMatchObject({ code: 0, stdout: '' });
    expect(result.stderr).toContain(`installing redis-server with ${manager}`);
  });

  test('goes on to conda-forge when apt has no such package', async () => {
    const micromamba = `/bin/mkdir -p "$5/bin"; ${create('$5/bin/valkey-server')}`;
    const machine = machineWith({ 'apt-get': 'exit 100', micromamba, ...PASS_THROUGH });
    expect((await machine.setUp('valkey')).code).toBe(0);
    expect(machine.history()).toMatch(/apt-get .*valkey-server\n.*micromamba .*-c conda-forge valkey-server\n/s);
    expect((await machine.launch('valkey-server')).stdout).toBe('it runs\n');
  });

  test('fails with advice when no package manager can help', async () => {
    const { code, stderr } = await machineWith({ brew: 'exit 1' }).setUp('redis');
    expect(code).toBe(1);
    expect(stderr).toContain('could not get redis-server');
  });
});
