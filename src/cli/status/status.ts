import type { StoreOptions } from '../options';
import { inertJson } from '../printable';
import { print } from '../print';
import type { Terminal } from '../terminal';
import { describeStatus } from './describe';
import { withNamespace } from './namespace';
import { readStatus } from './read-status';

export async function status(options: StoreOptions & { json?: boolean }, { stdout }: Terminal): Promise<void> {
  const found = await withNamespace(options, readStatus);
  await print(stdout, [options.json ? `${inertJson(found)}\n` : describeStatus(found, options.namespace)]);
}
