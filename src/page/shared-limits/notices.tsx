import { moment } from '../format';
import { HoldNotice } from '../ui/hold-notice';
import { Notice, NoticeButton } from '../ui/notice';
import { type SharedLimit, sharedLimitsApi } from './api';
import { usedUp } from './stops';

interface LimitNoticesProps {
  limit: SharedLimit;
  reload: () => Promise<unknown>;
  /** Above a sheet, it is that sheet's rows that count. */
  hasWaiting?: boolean;
}

/** Of a pause, a hold and a rule with no room, only the one that lasts longest is told. */
function Stop({ limit, reload, hasWaiting = limit.status.waiting > 0 }: LimitNoticesProps) {
  const { name, status } = limit;
  const title = `The shared limit ${name}`;
  const resume = () => sharedLimitsApi.setPaused(name, false).then(reload);
  if (status.paused) {
    return (
      <Notice tone="warning">
        <strong>{title} is paused.</strong> Nothing that uses it goes until it is resumed.
        <NoticeButton act={resume}>Resume {name}</NoticeButton>
      </Notice>
    );
  }
  const [spent, until] = [usedUp(limit), status.held_until];
  if (until && !(spent && spent.until > until)) {
    return <HoldNotice {...{ title, until, hasWaiting, resume }} held="calls" reason={status.held_reason} />;
  }
  if (!spent) return null;
  return (
    <Notice tone="warning">
      <strong>
        {title} has used up its {spent.rules}.
      </strong>{' '}
      {hasWaiting ? 'What waits goes on by itself' : 'It has room again'} {moment(spent.until)}.
    </Notice>
  );
}

/** Why a limit's members are not moving as they should. */
export function LimitNotices(props: LimitNoticesProps) {
  const { warning } = props.limit.status;
  return (
    <>
      <Stop {...props} />
      {warning && <Notice tone="warning">{warning}</Notice>}
    </>
  );
}
