import js from "@eslint/js";
import ts from "typescript-eslint";

export default [
  js.configs.recommended,
  ...ts.configs.recommended,
  // tsc checks names, and knows which globals there are.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } },
  // The library of `js` loads each part only when a script needs it, which `import` cannot do.
  { files: ["**/*.cjs"], rules: { "@typescript-eslint/no-require-imports": "off" } },
];
