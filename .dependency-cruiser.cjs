/** What each part may import, beside itself. A part stands only on those listed above it, so none can form a circle. */
const FLOORS = {
  'src/plugin/': [],
  'src/timing/': ['src/plugin/'],
  'src/local-redis/': ['src/plugin/', 'src/timing/'],
  'src/store/': ['src/plugin/', 'src/timing/'],
  'src/http/': ['src/plugin/', 'src/timing/'],
  'src/gate/': ['src/plugin/', 'src/timing/', 'src/store/', 'src/http/'],
  'actions/': ['src/plugin/', 'src/timing/', 'src/store/', 'src/http/', 'src/gate/'],
  'src/registry': ['src/plugin/', 'actions/'],
  'src/library/': ['src/plugin/', 'src/timing/', 'src/store/', 'src/http/', 'src/gate/', 'actions/'],
  'src/index': ['src/plugin/', 'src/gate/', 'src/registry', 'src/library/'],
  'src/engine/': ['src/plugin/', 'src/timing/', 'src/store/', 'src/http/', 'src/gate/', 'src/registry'],
  'src/files/': ['src/plugin/', 'src/engine/views'],
  'src/api/': ['src/(plugin|timing|store|http|gate|library|engine)/', 'src/registry'],
  'src/cli/': ['src/(plugin|timing|local-redis|store|http|gate|library|engine|files|api)/', 'src/registry'],
  'src/page/': ['src/(plugin|files)/', 'src/http/replies/table', 'src/gate/', 'src/engine/views'],
  // The floors within the gate.
  'src/gate/calendar/': ['src/plugin/'],
  'src/gate/turn/': ['src/(plugin|timing|store)/', 'src/gate/lua-files'],
  'src/gate/shared/': ['src/(plugin|store)/', 'src/http/replies/reply-rules', 'src/gate/(lua-files|calendar/)'],
  'src/gate/outlook/': ['src/(plugin|store)/', 'src/gate/(gate|calendar/|shared/)'],
  'src/gate/limiter/': ['src/(plugin|timing|store)/', 'src/gate/(gate|lua-files|calendar/|turn/|shared/|outlook/)'],
  'src/gate/callers/': ['src/(plugin|timing|store|http)/', 'src/gate/(lua-files|turn/|shared/)'],
};

const OURS = '^(actions|src)/';
const anyOf = (paths) => `^(${paths.join('|')})`;

module.exports = {
  forbidden: [
    { name: 'no import circle', severity: 'error', from: {}, to: { circular: true } },
    { name: 'every part has a floor', severity: 'error', from: { pathNot: anyOf(Object.keys(FLOORS)) }, to: {} },
    {
      name: 'no action imports another',
      severity: 'error',
      from: { path: '^actions/([^/]+)/' },
      to: { path: '^actions/', pathNot: '^actions/$1/' },
    },
    ...Object.entries(FLOORS).map(([part, below]) => ({
      name: `${part} imports only its floors`,
      severity: 'error',
      from: { path: `^${part}` },
      to: { path: OURS, pathNot: anyOf([part, ...below]) },
    })),
  ],
  // Imports of types count too.
  options: { tsPreCompilationDeps: true, includeOnly: OURS },
};
