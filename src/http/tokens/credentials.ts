/** What a token is asked for with, and the names and the key that follow from that. */
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';

export interface Credentials {
  tokenUrl: string;
  clientId: string;
  clientSecret?: string;
  /** The refresh token that the user gave. With none, the grant is client credentials. */
  seed?: string;
  usesBasic: boolean;
  /** Further fields of the request, `scope` among them. */
  params: [name: string, value: string][];
  /** The values of the secrets that went into all this, which an error may repeat. */
  secrets: string[];
}

/** Takes these values out of a text. */
export type Mask = (text: string, values: string[]) => string;

const CIPHER = 'aes-256-gcm';
const IV_BYTES = 12;
const TAG_BYTES = 16;

function derive({ tokenUrl, clientId, seed, clientSecret = '' }: Credentials, purpose: unknown[], bytes: number) {
  const salt = JSON.stringify([tokenUrl, clientId, ...purpose]);
  return Buffer.from(hkdfSync('sha256', seed ?? clientSecret, salt, 'rowgate tokens', bytes));
}

/**
 * The names in Redis. A token for one scope or account must not be sent for another, so each request has its own
 * `token`. Those with the same seed still have one `grant`, because they pass one refresh token between them.
 */
export function namesOf(credentials: Credentials): { grant: string; token: string } {
  const { clientSecret, usesBasic, params, seed } = credentials;
  const token = derive(credentials, ['token', clientSecret, usesBasic, params], 16).toString('hex');
  return { token, grant: seed === undefined ? token : derive(credentials, ['grant'], 16).toString('hex') };
}

export function encrypt(credentials: Credentials, value: unknown): string {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv(CIPHER, derive(credentials, ['key'], 32), iv);
  const data = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
  return Buffer.concat([iv, cipher.getAuthTag(), data]).toString('base64');
}

export function decrypt<Value>(credentials: Credentials, text: string): Value {
  const bytes = Buffer.from(text, 'base64');
  const decipher = createDecipheriv(CIPHER, derive(credentials, ['key'], 32), bytes.subarray(0, IV_BYTES));
  decipher.setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
  const data = Buffer.concat([decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)), decipher.final()]);
  return JSON.parse(data.toString()) as Value;
}
