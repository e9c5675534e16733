import js from "@eslint/js";
import ts from "typescript-eslint";

export default [
  js.configs.recommended,
  ...ts.configs.recommended,
  // tsc checks names, and knows which globals there are.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } },
];
