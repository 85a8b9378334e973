/** Points the addresses in a reply's headers at the proxy, so that a client which follows them stays within the limit. */

export interface Addresses {
  upstream: URL;
  /** The path and query that were sent to the upstream. A relative address starts from there. */
  path: string;
  /** As the client reached it. */
  proxyUrl: string;
}

/** A quoted parameter, such as a title, may hold angle brackets too. */
const LINK_PARTS = /"(?:[^"\\]|\\.)*"?|<([^<>]*)>/g;

/** An address that is not under the upstream stays as it is, since the proxy could not reach it. */
function throughProxy(address: string, { upstream, path, proxyUrl }: Addresses): string {
  // Node reads each byte of a header as a character, which a URL would encode as two.
  const ascii = address.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  const base = upstream.origin + path;
  const url = URL.canParse(ascii, base) ? new URL(ascii, base) : undefined;
  if (url?.origin !== upstream.origin || url.username || url.password) return address;
  const root = upstream.pathname.replace(/\/+$/, '');
  if (url.pathname !== upstream.pathname && !url.pathname.startsWith(`${root}/`)) return address;
  return proxyUrl + url.pathname.slice(root.length) + url.search + url.hash;
}

export function withProxiedAddresses(name: string, value: string, addresses: Addresses): string {
  if (/^(content-)?location$/i.test(name)) return throughProxy(value, addresses);
  if (name.toLowerCase() !== 'link') return value;
  return value.replace(LINK_PARTS, (part, address?: string) =>
    address === undefined ? part : `<${throughProxy(address, addresses)}>`,
  );
}
