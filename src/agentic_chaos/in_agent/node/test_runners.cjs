// A failed test may be a wrong answer or a duly reported failure, and only its runner knows which.
"use strict";

const link = require("./link.cjs");

function reportIfTesting() {
  const { NODE_TEST_CONTEXT, VITEST, JEST_WORKER_ID } = process.env;
  const { describe, it } = /** @type {any} */ (globalThis);
  if (NODE_TEST_CONTEXT || VITEST || JEST_WORKER_ID || (describe && it)) link.ask("testing");
}

module.exports = { reportIfTesting };
