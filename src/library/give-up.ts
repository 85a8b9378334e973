/** Thrown from `onRelease` for a row that can never succeed. It spends all the row's attempts at once. */
export class GiveUp extends Error {
  override readonly name = 'GiveUp';

  /** `onGiveUp` gets `cause` as the row's error. */
  constructor(cause?: unknown) {
    super('The row was given up.', { cause });
  }
}
