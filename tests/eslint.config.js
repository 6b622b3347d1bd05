'use strict';
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  js.configs.recommended,
  { ignores: ['user/report/web/*'], languageOptions: { sourceType: 'commonjs', globals: globals.node } },
  { files: ['user/report/web/*.js'], languageOptions: { sourceType: 'script', globals: globals.browser } },
  {
    files: ['tests/bench/apps/next/*/**/*.js'],
    languageOptions: { sourceType: 'module', parserOptions: { ecmaFeatures: { jsx: true } } },
    // Without a React plugin, ESLint does not count a JSX tag as a use.
    rules: { 'no-unused-vars': ['error', { varsIgnorePattern: '^[A-Z]' }] },
  },
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
];
