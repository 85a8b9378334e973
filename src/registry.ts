/** The actions that rowgate has. A new action is one more entry here. */
import { delayStep } from '../actions/delay_step/action';
import { filter } from '../actions/filter/action';
import { httpApiCall } from '../actions/http_api_call/action';
import { rateLimiter } from '../actions/rate_limiter/action';
import { throttle } from '../actions/throttle/action';
import type { Action } from './plugin/action';

export const ACTIONS: Action[] = [rateLimiter, httpApiCall, throttle, filter, delayStep];

export { readSampleReply } from '../actions/http_api_call/sample-reply';
