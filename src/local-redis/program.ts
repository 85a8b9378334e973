import { spawnSync } from 'node:child_process';
import { RowgateError } from '../plugin/errors';

const PROGRAMS = ['redis-server', 'valkey-server'];

const ADVICE = `rowgate keeps its rows in Redis, and found neither ${PROGRAMS.join(' nor ')} on PATH. Install one:
  Debian, Ubuntu   sudo apt-get install redis-server
  Fedora           sudo dnf install valkey
  macOS            brew install redis
  conda            conda install -c conda-forge redis-server
Or use a Redis that is already running: --redis-url redis://127.0.0.1:6379`;

/** The name of the first server program on PATH that runs. */
export function findProgram(): string {
  const program = PROGRAMS.find((name) => spawnSync(name, ['--version']).status === 0);
  if (program === undefined) throw new RowgateError('redis_not_installed', ADVICE);
  return program;
}
