/** A released row of a workflow, as the engine sees it. */
import { onceOpen, type Departure } from '../../plugin/feedback';
import type { Effect, Store } from '../../store/store';
import type { Flight } from '../gate';
import { costError } from '../shared/cost';
import { readCosts } from '../shared/stated-costs';
import { reportOf } from '../turn/reports';
import type { Departures } from './departures';
import type { Reading } from './owned-limiter';
import type { Releaser } from './releaser';
import { updateOf, type News, type Release } from './turn';

interface Surroundings {
  store: Store;
  releaser: Releaser;
  departures: Departures;
  reading: Reading;
  depart: Departure;
}

/** `first` is the row that has the slot: this one, unless it follows in a batch. */
export function flightOf(release: Release, surroundings: Surroundings, first = release): Flight {
  const { store, releaser, departures, reading, depart } = surroundings;
  const { limiterId, rowId, account, releasedAtMs, data, ticket, cost, problem } = release;
  const { shared } = first;
  // A slot of a shared limit is given back if no call leaves on it. With no call in the chain, it paces the rows.
  if (release.shared && reading.plan?.entry !== 'nothing') release.madeNoCall = true;
  const update = (news: News): Effect => ['flight.update', updateOf(release, news)];
  const isCounted = reading.capsDates && !(release.isFree ?? release.isExpired ?? problem);
  let isRefused = false;
  let isPlainSuccess = false;
  let isUnused = false;
  const flight: Flight = {
    limiterId,
    rowId,
    account,
    shared: (shared ?? problem) && {
      cost,
      problem: problem && `${problem.code}: ${costError(problem).message}`,
      replyRules: shared?.replyRules,
    },
    releasedAtMs,
    slotAtMs: release.slotAt,
    wasReleasedBefore: releasedAtMs !== release.slotAt,
    isExpired: release.isExpired,
    zone: release.zone || undefined,
    count: isCounted ? { lane: release.lane, account, slotAt: release.slotAt } : undefined,
    lastChanceAt: release.lastChanceAt,
    data,
    followers: release.followers?.map((one) => flightOf(one, { ...surroundings, depart: onceOpen }, release)),
    together: release.together,
    cut(count) {
      flight.followers = flight.followers?.slice(0, count - 1);
      releaser.cut(release, count);
    },
    depart: async (opening) => {
      const goes = await depart(opening);
      if (goes) [release.madeNoCall, release.hasLeft] = [undefined, true];
      return goes;
    },
    hasLeft: () => first.hasLeft === true,
    isOurs: () => ['flight.isOurs', ticket],
    end(how, together) {
      // The hold begins only with this save, and until then the gate would go on releasing. Halves must stay in order.
      if (how === 'again' && (isRefused || together)) releaser.turnBack(first);
      if (how === 'again' && isUnused && !first.followers) return update({ how: 'undo' });
      return update({ how, together: first.followers && (together ?? false) });
    },
    mayEndLate: () => isPlainSuccess && !reading.capsFlights && !shared?.endsFreeRoom,
    freePlace: () => update({ freesPlace: true }),
    report(step, feedback, reply) {
      isRefused = feedback.verdict === 'refused' || feedback.verdict === 'pause' || feedback.verdict === 'held';
      isUnused = feedback.whyNoCall !== undefined && !release.hasLeft;
      isPlainSuccess = feedback.verdict === 'ok' && !(shared && feedback.usedUp);
      if (isRefused || feedback.verdict === 'unknown') departures.recall(release);
      const costs = release.shared && readCosts(release.shared.units, reply);
      return update({ report: reportOf(store, feedback, { step, costs }) });
    },
  };
  return flight;
}
