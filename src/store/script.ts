import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';

/**
 * Redis runs a script from its first line every time, and defining functions costs more than most operations do. So a
 * file that starts with this line is run only when its table is first read. It cannot register operations.
 */
const LAZY_MARK = '-- Loaded on first use.';
const LAZY_LOADER =
  'local loaders = {} local LAZY = { __index = function(module, name) setmetatable(module, nil) ' +
  'for key, value in pairs(loaders[module]()) do module[key] = value end return module[name] end } ' +
  'local function lazy(load) local module = setmetatable({}, LAZY) loaders[module] = load return module end';

/**
 * Lua files joined into one script. Each file returns one table, which the later files know by the file's name:
 * `shared-limits.lua` is `sharedLimits`, and a number in front is left out. That keeps a script far from Lua's
 * limit of 200 locals.
 */
export class Script {
  readonly source: string;
  readonly sha: string;
  private readonly starts: { file: string; line: number }[] = [];

  /** `head` is Lua that comes before all the files. */
  constructor(head: string, paths: string[]) {
    let source = `${head} ${LAZY_LOADER}\n`;
    for (const path of paths) {
      const name = basename(path, '.lua')
        .replace(/^\d+-/, '')
        .replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
      this.starts.push({ file: basename(path), line: source.split('\n').length });
      const text = readFileSync(path, 'utf8');
      const load = `(function() ${text}\nend)`;
      source += `local ${name} = ${text.startsWith(LAZY_MARK) ? `lazy${load}` : `${load}()`}\n`;
    }
    this.source = `${source}return store.run()`;
    this.sha = createHash('sha1').update(this.source).digest('hex');
  }

  /** Turns the script's line numbers in one of Redis's messages into the files' own. */
  locate(message: string): string {
    return message.replace(/@?user_script: ?(\d+)/g, (place, line: string) => {
      const start = this.starts.findLast((file) => file.line <= Number(line));
      return start ? `${start.file}:${Number(line) - start.line + 1}` : place;
    });
  }
}
