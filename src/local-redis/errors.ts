/** A fault whose message is written for the user. */
export class RowgateError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}
