import { types } from 'node:util';
import { closeScope, openScope } from './cleanup';

beforeEach(openScope);
afterEach(closeScope);
afterAll(closeScope);

// Jest gives each test file an `Error` of its own. Outside Jest, what Node's own modules throw is an `Error` too.
Object.defineProperty(Error, Symbol.hasInstance, {
  value(this: ErrorConstructor, value: unknown) {
    return Function.prototype[Symbol.hasInstance].call(this, value) || (this === Error && types.isNativeError(value));
  },
});
