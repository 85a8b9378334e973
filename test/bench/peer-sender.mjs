// A peer's side of trials/http.mjs. It keeps no record of its rows' results, which rowgate does.
import { request } from 'node:http';
import { ROWS_EACH } from './measure.mjs';
import { PACERS } from './pacers.mjs';

const [contender, url, origin, count] = process.argv.slice(2);

const onCall = (index) =>
  new Promise((resolve, reject) => {
    request(`${origin}/${index}`, { method: 'POST' }, (response) => response.resume().on('end', resolve))
      .on('error', reject)
      .end('{"n":1}');
  });

await PACERS[contender]({ url, count: Number(count), rows: ROWS_EACH, onCall });
