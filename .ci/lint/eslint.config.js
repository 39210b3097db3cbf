import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-control-regex": "off", "no-var": "error", "prefer-const": "error" } },
  { files: ["**/testdata/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["internal/door/console/assets/**"], languageOptions: { globals: globals.browser } },
];
