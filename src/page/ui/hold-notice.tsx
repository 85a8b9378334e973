import { moment } from '../format';
import { Notice, NoticeButton } from './notice';

interface HoldNoticeProps {
  title: string;
  held: 'rows' | 'calls';
  until: string;
  reason: string | null;
  /** With nothing waiting, as after Stop, nothing goes on when the hold ends. */
  hasWaiting: boolean;
  resume: () => Promise<unknown>;
}

/** A limiter or a shared limit waits because of the destination's replies. */
export function HoldNotice({ title, held, until, reason, hasWaiting, resume }: HoldNoticeProps) {
  return (
    <Notice tone="warning">
      <strong>
        {title} is {hasWaiting ? `holding ${held} back` : 'on hold'}
      </strong>
      , because the destination asked it to slow down or is failing.{' '}
      {hasWaiting ? `It goes on by itself ${moment(until)}.` : `Nothing waits now, and the hold ends ${moment(until)}.`}
      {reason && <samp>{reason}</samp>}
      <NoticeButton act={resume}>{hasWaiting ? 'Try now' : 'End the hold'}</NoticeButton>
    </Notice>
  );
}
