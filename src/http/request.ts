/** A request that is ready to be sent. */
export interface Request {
  method: string;
  url: URL;
  isHostFromRow: boolean;
  headers: Record<string, string>;
  body?: string;
  /** The login in the URL, as Basic authentication spells it. */
  basicToken?: string;
}
