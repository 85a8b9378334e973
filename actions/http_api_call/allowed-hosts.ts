/** The input `allowed_hosts`. refuse-host.ts applies it. */
import type { InputKind } from '../../src/plugin/inputs';

const MAX_HOSTS = 100;
const HOST = {
  type: 'string',
  maxLength: 255,
  pattern: '^(\\*|(\\*\\.)?[^\\s*/\\\\:@?#,{}.]+(\\.[^\\s*/\\\\:@?#,{}.]+)*)$',
  description: 'a host such as api.example.com, *.example.com or *, with no https://, port or path',
};

export const allowedHostsKind: InputKind = {
  type: 'list',
  rule: `a list of at most ${MAX_HOSTS} hosts, such as ["*.example.com"]`,
  schema: { type: 'array', maxItems: MAX_HOSTS, items: HOST },
  clean(value) {
    const hosts = typeof value === 'string' ? value.split(/[\s,]+/).filter((host) => host !== '') : value;
    if (!Array.isArray(hosts)) return hosts;
    return hosts.map((host: unknown) => (typeof host === 'string' ? host.trim().toLowerCase() : host));
  },
};
