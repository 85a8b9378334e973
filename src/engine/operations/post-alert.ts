import { connect } from '../../http/connect';
import { isSuccess } from '../../http/replies/verdict';
import { replyTimeout } from '../../timing/timers';

const POST_WITHIN_MS = 5000;

/**
 * Posts JSON the way that the steps' calls go, so through the forward proxy if there is one.
 * The address is a credential, so no error quotes it.
 */
export function postAlert(url: URL, alert: object): Promise<void> {
  return new Promise((resolve, reject) => {
    const call = connect({ method: 'POST', url, isHostFromRow: false }, () => call.end(JSON.stringify(alert)));
    call.setHeader('Content-Type', 'application/json').setHeader('User-Agent', 'rowgate');
    const cancelTimeout = replyTimeout(POST_WITHIN_MS, () => {
      reject(new Error(`no answer within ${POST_WITHIN_MS / 1000} s`));
      call.destroy();
    });
    call.on('close', () => {
      cancelTimeout();
      reject(new Error('the connection closed with no answer'));
    });
    call.on('error', (error: NodeJS.ErrnoException) => reject(new Error(error.code ?? error.message)));
    call.on('response', (reply) => {
      const { statusCode = 0 } = reply.on('error', () => {}).resume();
      if (isSuccess(statusCode)) resolve();
      else reject(new Error(`HTTP ${statusCode}`));
    });
  });
}
