// The variables that the agent sets for itself, as from a file, may hold secrets to redact.
"use strict";

const link = require("./link.cjs");

// Node has read any --env-file by now, so those are news too.
const known = process.execArgv.some((word) => word.startsWith("--env-file"))
  ? {}
  : { ...process.env };

function reportChanges() {
  for (const [name, value] of Object.entries(process.env)) {
    if (known[name] !== value) link.ask("variable", { name, value });
    known[name] = value;
  }
}

module.exports = { reportChanges };
