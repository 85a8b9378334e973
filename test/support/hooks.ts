import { closeScope, openScope } from './cleanup';

beforeEach(openScope);
afterEach(closeScope);
afterAll(closeScope);
