/** Where a command writes, and how it hears that it should stop. A test gives its own, to run a command in-process. */
export interface Terminal {
  stdout: NodeJS.WriteStream;
  stderr: NodeJS.WriteStream;
  /** From this call on, a request to stop aborts the signal, and no longer ends the command at once. */
  stopSignal: () => AbortSignal;
}
