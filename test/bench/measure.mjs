import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { GAP_MS, times } from './pacers.mjs';

export const WARM_UP_MS = 2000;
export const WINDOW_MS = 6000;
/** Enough for a whole trial at the full rate. */
export const ROWS_EACH = (WARM_UP_MS + WINDOW_MS + 3000) / GAP_MS;

export const gapsOf = (series) => series.slice(1).map((at, index) => at - series[index]);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), 0);

export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

export async function timed(task) {
  const start = performance.now();
  await task();
  return performance.now() - start;
}

export async function info(redis, name) {
  return Number(new RegExp(`^${name}:(\\S+)`, 'm').exec(await redis.info())[1]);
}

/** User and system time. `ps` counts only whole seconds on Linux, so it serves elsewhere. */
export function cpuMs(pid) {
  if (process.platform !== 'linux') {
    const [minutes, seconds] = execFileSync('ps', ['-o', 'time=', '-p', String(pid)], { encoding: 'utf8' }).split(':');
    return (minutes * 60 + Number(seconds)) * 1000;
  }
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ');
  return (Number(fields[13]) + Number(fields[14])) * 10;
}

export async function redisCpuMs(redis) {
  return 1000 * ((await info(redis, 'used_cpu_sys')) + (await info(redis, 'used_cpu_user')));
}

/** What Redis has done so far. The commands include those that scripts run. */
async function redisWork(redis) {
  const text = await redis.info('cpu', 'stats', 'commandstats');
  const sum = (pattern) => [...text.matchAll(pattern)].reduce((total, [, value]) => total + Number(value), 0);
  return {
    atMs: performance.now(),
    cpuMs: 1000 * sum(/^used_cpu_(?:sys|user):(\S+)/gm),
    scripts: sum(/^cmdstat_(?:eval|fcall)\w*:calls=(\d+)/gm),
    commands: sum(/^total_commands_processed:(\d+)/gm),
  };
}

/** What Redis does in the next `ms`. */
export async function redisWorkOver(redis, ms) {
  const before = await redisWork(redis);
  await sleep(ms);
  const after = await redisWork(redis);
  const since = (name) => after[name] - before[name];
  // The first reading is itself one of the commands.
  return { ms: since('atMs'), cpuMs: since('cpuMs'), scripts: since('scripts'), commands: since('commands') - 1 };
}

/** The longest that one command or script has held Redis since the trial began. */
export async function longestScriptMs(redis) {
  return most((await redis.slowlog('GET', -1)).map((entry) => entry[2] / 1000));
}

export function fullestSecond(series) {
  let first = 0;
  return most(
    series.map((at, last) => {
      while (at - series[first] >= 1000) first++;
      return last - first + 1;
    }),
  );
}

/** The percentage of the allowed rate that one limiter used. A starved one is judged over the whole window. */
export function shareOf(series, from, to) {
  const inside = series.filter((at) => at >= from && at < to);
  if (inside.length < 2) return 0;
  return (100 * (inside.length - 1) * GAP_MS) / Math.max(inside.at(-1) - inside[0], to - from - 2 * GAP_MS);
}

/** Notes when each limiter's calls come. The rate is taken after a warm-up; gaps and seconds over the whole run. */
export function recorder(count) {
  const all = times(count, () => []);
  let begin;
  const begun = new Promise((resolve) => (begin = resolve));
  return {
    onCall(index) {
      all[index].push(performance.now());
      begin();
    },
    async figures() {
      await begun;
      const from = performance.now() + WARM_UP_MS;
      await sleep(WARM_UP_MS + WINDOW_MS);
      const firstSecond = (series) => series.filter((at) => at < series[0] + 1000);
      return {
        'rate used, %': all.reduce((sum, series) => sum + shareOf(series, from, from + WINDOW_MS), 0) / count,
        'smallest gap, ms': least(all.map((series) => least(gapsOf(series)))),
        'in the first second, ms': least(all.map((series) => least(gapsOf(firstSecond(series))))),
        'after it, ms': least(all.map((series) => least(gapsOf(series.slice(firstSecond(series).length - 1))))),
        'fullest second': most(all.map(fullestSecond)),
        gaps: all.slice(0, 20).flatMap(gapsOf),
      };
    },
  };
}
