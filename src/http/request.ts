/** A request that is ready to be sent. */
export interface Request {
  method: string;
  url: URL;
  isHostFromRow: boolean;
  headers: Record<string, string>;
  body?: string;
  /** In place of the usual limit. */
  maxReplyBytes?: number;
  /** The login in the URL, as Basic authentication spells it. */
  basicToken?: string;
}
