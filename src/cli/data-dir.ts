import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { RowgateError } from '../plugin/errors';

/**
 * Makes the data folder if need be and runs `work` on its full path. What the file system refuses
 * (no permission, a file in the way, a full disk) becomes an error that names the folder.
 */
export async function inDataDir<T>(dataDir: string, work: (folder: string) => T | Promise<T>): Promise<T> {
  const folder = resolve(dataDir);
  try {
    const isNew = mkdirSync(folder, { recursive: true, mode: 0o700 }) !== undefined;
    // The default folder lies in the user's project, and holds a key and their rows.
    if (isNew) writeFileSync(join(folder, '.gitignore'), '*\n');
    return await work(folder);
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new RowgateError(
      'data_dir_unusable',
      `Cannot use ${folder} as the data folder (${error.message}). Name a folder that you can write to with --data-dir.`,
    );
  }
}

function checkedKey(text: string, source: string): string {
  const key = text.trim();
  if (/^[!-~]+$/.test(key)) return key;
  throw new RowgateError(
    'invalid_value',
    `The API key in ${source} must be one or more ASCII letters, digits or punctuation marks, with no spaces.`,
  );
}

export const newApiKey = (): string => randomBytes(24).toString('base64url');

/** `ROWGATE_API_KEY`, or else the key in the data folder, which the first start makes. */
export async function loadApiKey(dataDir: string): Promise<string> {
  if (process.env.ROWGATE_API_KEY) return checkedKey(process.env.ROWGATE_API_KEY, 'ROWGATE_API_KEY');
  return inDataDir(dataDir, (folder) => {
    const file = join(folder, 'api-key');
    if (!existsSync(file)) createOnce(file, `${newApiKey()}\n`);
    return checkedKey(readFileSync(file, 'utf8'), file);
  });
}

/** A link appears whole and only once, so processes that start together read the same content. */
function createOnce(file: string, content: string): void {
  const draft = `${file}.${randomBytes(4).toString('hex')}`;
  writeFileSync(draft, content, { mode: 0o600, flush: true });
  try {
    linkSync(draft, file);
  } catch (error) {
    if (!existsSync(file)) throw error;
  } finally {
    rmSync(draft);
  }
}
