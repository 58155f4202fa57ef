// CommonJS, because only require() looks in NODE_PATH, where .ci/js keeps these packages.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
      "max-lines": ["error", 450],
    },
  },
  { files: ["node/web/**"], languageOptions: { globals: globals.browser } },
  { ignores: ["node/web/**"], languageOptions: { globals: globals.node } },
];
