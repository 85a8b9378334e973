/** Work that can be interrupted between its steps. Each step yields about how many characters it has gone through. */
export type Stepwise<T> = Generator<number, T, void>;

/** Runs all the steps with no break. `inSlices` runs them without holding up the process. */
export function atOnce<T>(work: Stepwise<T>): T {
  let step = work.next();
  while (!step.done) step = work.next();
  return step.value;
}
