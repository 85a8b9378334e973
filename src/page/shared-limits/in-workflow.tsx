import { linkTo, SHARED_LIMITS } from '../routes';
import { ErrorNotice } from '../ui/notice';
import type { useSharedLimit } from './api';
import { LimitUse } from './card';
import { LimitNotices } from './notices';

/** Beside the form of a limiter that names it. */
export function SharedLimitPreview({ name, loaded }: { name: string; loaded: ReturnType<typeof useSharedLimit> }) {
  const { data: limit, error, reload } = loaded;
  return (
    <section class="card preview shared-limit stack" aria-label={`Shared limit ${name}`}>
      <header class="line">
        <h3 class="grow">Shared limit {name}</h3>
        <a href={linkTo(SHARED_LIMITS)}>See all</a>
      </header>
      <ErrorNotice error={error} />
      {limit && <LimitNotices limit={limit} reload={reload} />}
      {limit && <LimitUse limit={limit} />}
    </section>
  );
}
