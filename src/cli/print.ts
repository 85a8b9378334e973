import { promisify } from 'node:util';
import { printable } from './printable';

/**
 * Writes to standard output at its reader's pace. A reader that leaves early, such as `head`, is no fault.
 * The stream is not ended: if it is a socket, that would close it for the rest of a script too.
 */
export async function print(
  stdout: NodeJS.WriteStream,
  texts: AsyncIterable<string> | Iterable<string>,
): Promise<void> {
  stdout.on('error', () => {});
  const write = promisify<string, void>(stdout.write.bind(stdout));
  try {
    for await (const text of texts) await write(stdout.isTTY ? printable(text) : text);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EPIPE') throw error;
  }
}
