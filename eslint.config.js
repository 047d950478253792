import { builtinModules } from 'node:module';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

/**
 * The folders of `src` that each one may import. `commands` does the wiring, and may import any.
 * Cycles between files are found by `npm run lint:cycles`, which runs dpdm because it also follows `import type`.
 */
const LAYERS = {
  model: [],
  engine: ['model'],
  drain: ['model'],
  behaviours: ['model', 'engine', 'drain'],
  'event-loop': [],
  parsing: ['model'],
  terminal: ['parsing'],
  metrics: ['model'],
  kube: ['model', 'event-loop', 'parsing'],
  views: ['model', 'engine', 'event-loop', 'parsing', 'kube'],
  analysis: ['model', 'engine', 'drain', 'views'],
  files: ['model', 'engine', 'views', 'parsing', 'terminal'],
  tls: ['model', 'kube', 'files'],
  admission: ['model', 'engine', 'event-loop', 'parsing', 'views', 'metrics'],
  reconciler: ['model', 'engine', 'event-loop', 'kube', 'views', 'metrics'],
};

/** The folders of `src/engine` that each one may import, besides what `engine` as a whole may. */
const ENGINE_LAYERS = {
  ledger: [],
  schema: [],
  contract: ['ledger', 'schema'],
  policies: ['ledger', 'schema', 'contract'],
  planning: ['ledger', 'schema', 'contract', 'policies'],
  updates: ['ledger', 'schema', 'contract', 'policies', 'planning'],
};

const CLIENT_TYPES_ONLY = {
  regex: '^@kubernetes/client-node',
  allowTypeImports: true,
  message: 'The image leaves the client out, so only `import type` may use it.',
};
const CLOCK_READS = [
  "MemberExpression[object.name='Date'][property.name='now']",
  "NewExpression[callee.name='Date'][arguments.length=0]",
].map((selector) => ({ selector, message: 'This folder is pure: the time is `view.now`.' }));
const SPREAD_ARGUMENTS = {
  selector: 'CallExpression[callee.property.name=/^(push|unshift|splice|concat|min|max)$/] > SpreadElement',
  message: 'Very many arguments overflow the stack: see src/model/lists.ts.',
};
const IO_GLOBALS = ['process', 'fetch', 'console'];
const PURE = {
  imports: [
    { regex: '^(?!\\.|zod$|fast-json-patch$|node:crypto$|@kubernetes/client-node$)', message: 'This folder is pure.' },
  ],
  globals: [...IO_GLOBALS, 'performance', 'setTimeout', 'setInterval', 'setImmediate'],
};
const NO_IO = {
  imports: [
    { regex: `^(node:(?!crypto$)|(${builtinModules.join('|')})$)`, message: 'This folder does no I/O of its own.' },
  ],
  globals: IO_GLOBALS,
};
const RESTRICTIONS = { model: PURE, drain: PURE, engine: PURE, behaviours: PURE, analysis: NO_IO };

function forbiddenTo(layer, layers) {
  return Object.keys(layers).filter((other) => other !== layer && !layers[layer].includes(other));
}

function layerRules(layer, engineLayer, alsoAllowed = []) {
  const forbidden = [...forbiddenTo(layer, LAYERS), 'commands'].filter((other) => !alsoAllowed.includes(other));
  if (engineLayer) forbidden.push(...forbiddenTo(engineLayer, ENGINE_LAYERS).map((other) => `(engine/)?${other}`));
  const outward = {
    regex: `^(\\.\\./)+(${forbidden.join('|')})/`,
    message: 'Imports point inward: see docs/architecture.md.',
  };
  const { imports = [], globals = [] } = RESTRICTIONS[layer] ?? {};
  return {
    files: [`src/${engineLayer ? `${layer}/${engineLayer}` : layer}/**/*.ts`],
    rules: {
      'no-restricted-imports': ['error', { patterns: [outward, ...imports] }],
      // Reading and writing a time is pure. Asking for the present one is not.
      'no-restricted-syntax': ['error', SPREAD_ARGUMENTS, ...(globals === PURE.globals ? CLOCK_READS : [])],
      'no-restricted-globals': ['error', ...globals],
    },
  };
}

export default defineConfig(
  { ignores: ['dist/', 'coverage/', '**/node_modules/'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ['src/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      complexity: ['error', { max: 20, variant: 'modified' }],
      'max-depth': ['error', 4],
      'max-lines': ['error', 300],
      eqeqeq: 'error',
      'no-restricted-syntax': ['error', SPREAD_ARGUMENTS],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // `import { type A }` still loads the module, and loading client-node takes half a second.
      '@typescript-eslint/no-import-type-side-effects': 'error',
      '@typescript-eslint/no-restricted-imports': ['error', { patterns: [CLIENT_TYPES_ONLY] }],
      '@typescript-eslint/no-non-null-assertion': 'error',
    },
  },
  Object.keys(LAYERS).map((layer) => layerRules(layer)),
  Object.keys(ENGINE_LAYERS).map((engineLayer) => layerRules('engine', engineLayer)),
  // The policies say which pods get a surge, so this one file asks their behaviour.
  { ...layerRules('analysis', undefined, ['behaviours']), files: ['src/analysis/drain-check/policies.ts'] },
  // It loads the RE2 library, and only once a policy has a pattern.
  { files: ['src/behaviours/requirements/pattern.ts'], rules: { 'no-restricted-imports': 'off' } },
  // A report counts the requirements' verdicts.
  { ...layerRules('analysis', undefined, ['behaviours']), files: ['src/analysis/report/{coverage,requirements}.ts'] },
  { files: ['test/**/*.ts'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
);
