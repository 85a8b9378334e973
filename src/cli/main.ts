#!/usr/bin/env node
import { runCommandLine } from './program';
import { stopSignal } from './stop-signal';

// Container files often define a variable and leave it empty, which means "not set".
for (const [name, value] of Object.entries(process.env)) {
  if (value === '' && /^(ROWGATE_(?!SECRET_)|REDIS_URL$)/.test(name)) delete process.env[name];
}

const { argv, stdout, stderr } = process;
// Nobody reading the messages is no reason to stop a command, or to change its exit code.
stderr.on('error', () => {});
void runCommandLine(argv.slice(2), { stdout, stderr, stopSignal }).then((code) => (process.exitCode = code));
