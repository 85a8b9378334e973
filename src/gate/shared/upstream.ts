const withoutLastSlashes = (url = '') => url.slice(0, url.split('').findLastIndex((sign) => sign !== '/') + 1);

/** A limit keeps its proxy's address for as long as it leads to the same place. */
export const isSameUpstream = (a?: string, b?: string): boolean => withoutLastSlashes(a) === withoutLastSlashes(b);
