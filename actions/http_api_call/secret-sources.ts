/** Where a secret comes from: a file in the secrets folder, or else a variable. */
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { RowgateError } from '../../src/plugin/errors';
import { isRecord, type Values } from '../../src/plugin/values';
import { parseReply } from './json-text';

const READ_AGAIN_AFTER_MS = 100;
/** While a file is being replaced it can be missing, empty or half written. Its earlier text stands in for this long. */
const REPLACED_WITHIN_MS = 1500;
const MAX_FILE_BYTES = 10 * 1024 * 1024;
/** Any other name could lead out of the folder. */
const FILE_NAME = /^\w[\w.-]{0,254}$/;

export interface Secret {
  text: string;
  /** Present if the text is a JSON object. */
  entries?: Values;
}

interface Reading {
  secret?: Secret;
  readAtMs: number;
  /** When the file was first found unusable, if `secret` is its earlier text. */
  brokenAtMs?: number;
}

const readings = new Map<string, Reading>();
const variables = new Map<string, Secret | undefined>();

/** A secret can have thousands of entries, so an unchanged one is not parsed again. */
function secretOf(text: string | undefined, earlier?: Secret): Secret | undefined {
  if (!text) return undefined;
  if (text === earlier?.text) return earlier;
  const json = parseReply(text);
  return { text, entries: isRecord(json) ? json : undefined };
}

const unusable = (name: string, cause: string) => new RowgateError('secret_unset', `{{secret.${name}}} ${cause}.`);

function readText(folder: string, name: string): { text?: string; changedAtMs: number } {
  const path = join(folder, name);
  let cause = `it must be a file of at most ${MAX_FILE_BYTES / 1024 / 1024} MiB`;
  try {
    const stats = statSync(path);
    if (stats.isFile() && stats.size <= MAX_FILE_BYTES) {
      const text = readFileSync(path, 'utf8').replace(/^\uFEFF|\r?\n$/g, '');
      return { text, changedAtMs: statSync(path).ctimeMs };
    }
  } catch (error) {
    cause = String((error as NodeJS.ErrnoException).code);
    if (cause === 'ENOENT') return { changedAtMs: statSync(folder, { throwIfNoEntry: false })?.ctimeMs ?? 0 };
  }
  throw unusable(name, `cannot be read from ${path}: ${cause}`);
}

/** It does not wait for the event loop, because nothing may be awaited between a row's release and its call. */
function fromFile(folder: string, name: string): Secret | undefined {
  const path = join(folder, name);
  const nowMs = performance.now();
  const { secret: earlier, readAtMs = -Infinity, brokenAtMs = nowMs } = readings.get(path) ?? {};
  if (nowMs - readAtMs < READ_AGAIN_AFTER_MS) return earlier;

  const { text, changedAtMs } = readText(folder, name);
  const secret = secretOf(text, earlier);
  const isBroken = earlier && (!secret || (earlier.entries && !secret.entries));
  const isBeingReplaced = isBroken && Math.max(Date.now() - changedAtMs, nowMs - brokenAtMs) < REPLACED_WITHIN_MS;
  const reading = isBeingReplaced ? { secret: earlier, brokenAtMs } : { secret };
  readings.set(path, { ...reading, readAtMs: nowMs });
  return reading.secret;
}

/** Throws `secret_unset` if the secret has no value. */
export function readSecret(name: string): Secret {
  const folder = FILE_NAME.test(name) ? process.env.ROWGATE_SECRETS_DIR : undefined;
  const inFile = folder && fromFile(folder, name);
  if (inFile) return inFile;

  const variable = `ROWGATE_SECRET_${name}`;
  const secret = secretOf(process.env[variable], variables.get(variable));
  variables.set(variable, secret);
  if (secret) return secret;
  const orFile = folder ? `, or the file ${join(folder, name)}, which is missing or empty` : '';
  throw unusable(name, `needs the variable ${variable}, which is unset${orFile}`);
}

/** Throws `secret_unset` unless the secret is a JSON object. */
export function readEntries(name: string): Values {
  const { entries } = readSecret(name);
  if (entries) return entries;
  throw unusable(name, 'must be a JSON object, such as {"acme": "its token"}, since an entry of it is read');
}
