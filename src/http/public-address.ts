/** A host that row data chose must be on the public internet, so that a row cannot aim a call at this network. */
import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { promisify } from 'node:util';
import ipaddr from 'ipaddr.js';
import { RowgateError } from '../plugin/errors';
import { hostnameOf } from './forward-proxy';

export function isPublicAddress(address: string): boolean {
  const parsed = ipaddr.process(address);
  // All of IPv6's public space starts with the bits 001.
  return parsed.range() === 'unicast' && (parsed.kind() === 'ipv4' || (parsed.toByteArray()[0] ?? 0) >> 5 === 1);
}

function notPublic(host: string): RowgateError {
  const message = `The host ${host} comes from row data and is not a public address. Type it into endpoint to trust it.`;
  return new RowgateError('address_not_public', message);
}

/** An address that is written out is never looked up, so it is checked here. */
export function refuseUnlessPublic(url: URL): void {
  const address = hostnameOf(url);
  if (isIP(address) && !isPublicAddress(address)) throw notPublic(url.hostname);
}

/** Checks the very addresses that the socket connects to, so a name cannot change its answer in between. */
export const publicLookup: LookupFunction = (host, options, callback) => {
  lookup(host, options, (error, found, family) => {
    if (error) return callback(error, found, family);
    const addresses = typeof found === 'string' ? [found] : found.map(({ address }) => address);
    callback(addresses.every(isPublicAddress) ? null : notPublic(host), found, family);
  });
};

/** For a connection that a proxy makes. */
export async function publicAddressOf(host: string): Promise<string> {
  return (await promisify(publicLookup)(host, {})) as string;
}
