export default () => (globalThis as any).stopSharedRedis();
