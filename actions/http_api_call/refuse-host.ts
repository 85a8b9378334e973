/** Keeps a step's secrets from a host that a row or a reply has named. */
import { domainToASCII, domainToUnicode } from 'node:url';
import { getDomain } from 'tldts';
import { RowgateError, show } from '../../src/plugin/errors';
import type { Lookup } from '../../src/plugin/references';
import { resolveEndpoint, type Endpoint } from './endpoint';
import { holdsSecret } from './holds-secret';
import type { HttpInputs } from './inputs';

/** For a request whose host is from a row. `earlierHosts` are those that earlier steps have typed. */
export function refuseUnlessAllowed(inputs: HttpInputs, lookup: Lookup, earlierHosts: string[]): void {
  if (!holdsSecret(inputs)) return;
  const endpoint = resolveEndpoint(inputs, lookup);
  const { host, hostname } = endpoint.url;
  if (hasTypedDomain(endpoint) || earlierHosts.includes(host)) return;
  if (inputs.allowed_hosts?.some((pattern) => fits(hostname, pattern))) return;
  throw new RowgateError(
    'host_not_allowed',
    `host_not_allowed: the request holds a secret, and its host ${show(hostname)} comes from a row or a reply, so it ` +
      'was not sent. If that host may have the secret, add it to Allowed hosts (allowed_hosts).',
  );
}

/** An ending under which anyone can register a name, such as `.com` or `.co.uk`, is no domain. */
function hasTypedDomain({ url, typedHostEnd }: Endpoint): boolean {
  const domain = getDomain(url.hostname) ?? url.hostname;
  return [domain, domainToUnicode(domain)].some((spelling) => typedHostEnd.endsWith(`.${spelling}`));
}

function fits(hostname: string, pattern: string): boolean {
  if (pattern === '*') return true;
  if (pattern.startsWith('*.')) return hostname.endsWith(`.${domainToASCII(pattern.slice(2)) || pattern}`);
  return hostname === domainToASCII(pattern);
}
