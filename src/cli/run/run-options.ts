import type { StoreOptions } from '../options';

export interface RunOptions extends StoreOptions {
  format: 'csv' | 'jsonl';
  encoding: string;
  sheet?: string;
  output?: string;
  dryRun?: boolean;
  retryFailed?: boolean;
  retryUnknown?: boolean;
  restart?: boolean;
  onlyNew?: boolean;
  sendAll?: boolean;
}
