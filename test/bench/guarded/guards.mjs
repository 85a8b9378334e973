// Rate limiters that others wrote, each on a loopback port. A guard is {port, setMax(max)}.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { tempFolder } from '../serve.mjs';

const [LEAST_TOKENS, MOST_TOKENS] = [200, 6000];
export const MEAN_TOKENS = (LEAST_TOKENS + MOST_TOKENS) / 2;
const [QUICKEST_REPLY_MS, SLOWEST_REPLY_MS] = [3000, 5000];

export const between = (low, high) => low + Math.random() * (high - low);

export async function listen(server) {
  const listening = server.listen(0, '127.0.0.1');
  await once(listening, 'listening');
  return listening.address().port;
}

async function untilListening(port) {
  for (;;) {
    const socket = connect(port, '127.0.0.1');
    const isUp = await once(socket, 'connect').catch(() => false);
    socket.destroy();
    if (isUp) return;
    await sleep(20);
  }
}

export const accept = (_, response) => response.json({ ok: true });

export const GUARDS = {
  // A fixed window. It sends Retry-After, and X-RateLimit headers on every reply. `answer` gets the calls that it passes.
  async express({ max, seconds, answer = accept }) {
    const app = express().use(rateLimit({ windowMs: seconds * 1000, limit: () => max }), answer);
    return { port: await listen(app), setMax: (next) => (max = next) };
  },

  // The same twice: a ceiling for all, and then a window for each customer, whom the path names.
  async customers({ max, seconds, planOf, answer }) {
    const windowMs = seconds * 1000;
    const keyGenerator = ({ path }) => path.slice(1);
    const app = express().use(
      // As at most APIs, the headers tell a customer of its own plan only.
      rateLimit({ windowMs, limit: max, legacyHeaders: false }),
      rateLimit({ windowMs, limit: (request) => planOf(keyGenerator(request)), keyGenerator }),
      answer,
    );
    return { port: await listen(app) };
  },

  // A leaky bucket of two, and a bare 429.
  async nginx({ max, seconds }) {
    const probe = createServer();
    const port = await listen(probe);
    await once(probe.close(), 'close');
    const folder = tempFolder();
    const temporaries = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path tmp;`);
    // `return` would answer before the limit is looked at, so the reply is nginx's built-in image.
    const configure = (calls) =>
      writeFileSync(
        join(folder, 'nginx.conf'),
        `daemon off; pid nginx.pid; error_log error.log crit; events {}
        http {
          access_log off; ${temporaries.join(' ')}
          limit_req_zone $server_port zone=all:64k rate=${(calls * 60) / seconds}r/m;
          server {
            listen 127.0.0.1:${port};
            location / { limit_req zone=all burst=1 nodelay; limit_req_status 429; empty_gif; }
          }
        }`,
      );
    configure(max);
    const child = spawn('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'error.log'], { stdio: 'inherit' });
    child.on('exit', (code) => {
      throw new Error(`nginx ended with the code ${code}.`);
    });
    // It needs its folder to stop in good order, so this comes before the folder is removed.
    process.prependListener('exit', () => child.kill('SIGTERM'));
    await untilListening(port);
    return {
      port,
      setMax(next) {
        configure(next);
        child.kill('SIGHUP');
      },
    };
  },

  // None of those can weigh a call. This is a fixed window of tokens, charged as a call arrives.
  async flexible({ max, seconds }) {
    const limiter = new RateLimiterMemory({ points: max, duration: seconds });
    const app = express().use(async (_, response) => {
      const tokens = Math.round(between(LEAST_TOKENS, MOST_TOKENS));
      const refusal = await limiter.consume('all', tokens).then(
        () => undefined,
        (result) => result,
      );
      if (refusal) return response.set('Retry-After', String(Math.ceil(refusal.msBeforeNext / 1000))).sendStatus(429);
      response.set('Bench-Tokens', String(tokens)).type('json').flushHeaders();
      await sleep(between(QUICKEST_REPLY_MS, SLOWEST_REPLY_MS));
      response.end(JSON.stringify({ usage: { total_tokens: tokens } }));
    });
    return { port: await listen(app) };
  },
};
