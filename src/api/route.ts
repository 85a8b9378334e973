/** A route is declared once. Validation, the reply's envelope and OpenAPI all derive from the declaration. */
import type { Engine } from '../engine/engine';
import type { Problem } from '../plugin/errors';
import type { Values } from '../plugin/values';

export const WORKFLOW = '/workflows/:workflow_id';
export const SHEET = `${WORKFLOW}/sheets/:sheet_id`;
export const STEP = `${SHEET}/actions/:action_instance_id`;

export interface Call<Body> {
  engine: Engine;
  workflowId: string;
  stepId: string;
  importId: string;
  rowId: string;
  /** The `:name` of the path. */
  name: string;
  /** The scheme and the host by which the client reached this server. */
  origin: string;
  body: Body;
  idempotencyKey?: string;
  /** Aborts when the client has gone. */
  signal: AbortSignal;
  warn: (warnings: Problem[]) => void;
}

export interface Route<Body = unknown> {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  summary: string;
  /** JSON Schema. A POST without one takes no body, or an empty object. */
  body?: Values;
  /** `body` only documents the route, because the handler has a better check of its own. */
  checksOwnBody?: boolean;
  maxBodyBytes?: number;
  takesIdempotencyKey?: boolean;
  /** In place of `JSON.parse`. */
  parse?: (text: string) => unknown;
  /** JSON Schema of the reply's `data`. */
  data: Values;
  handle(call: Call<Body>): unknown;
}

/** `Body` is the type of what passes the route's `body` schema. */
export function route<Body>(declaration: Route<Body>): Route {
  return declaration;
}

/**
 * A name for generated clients, such as `postSheetRowsList`. It comes from the method and the path, which never change,
 * and leaves out the workflow and the sheet that lead to a step, and the workflow that leads to a sheet.
 */
export function operationIdOf({ method, path }: Pick<Route, 'method' | 'path'>): string {
  const short = path
    .replace(STEP, '/action')
    .replace(SHEET, '/sheet')
    .replace(WORKFLOW, '/workflow')
    .replaceAll(':', 'by/');
  return method.toLowerCase() + short.replace(/[/_-]+(.)/g, (_, letter: string) => letter.toUpperCase());
}
