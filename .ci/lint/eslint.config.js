import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-control-regex": "off", "no-var": "error", "prefer-const": "error" } },
  { files: ["**/testdata/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["examples/node-worker/**"], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ["internal/door/console/assets/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["internal/door/console/assets/**"],
    rules: {
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-restricted-syntax": ["error", {
        selector: "Identifier[name=/^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/]",
        message: "Text must stay text: describe elements with h.",
      }],
    },
  },
];
