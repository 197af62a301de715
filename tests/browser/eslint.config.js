import js from "@eslint/js";
import globals from "globals";

// It is run from the root of the repository.
export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  { files: ["benches/**", "tests/**"], languageOptions: { globals: globals.node } },
];
