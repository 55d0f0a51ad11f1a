// Does what NODE_EXTRA_CA_CERTS would have done, but only once a connection needs it.
"use strict";

const { existsSync, readFileSync } = require("node:fs");
const { patch } = require("./patching.cjs");

/** @param {string} path */
function trust(path) {
  process.env.NODE_EXTRA_CA_CERTS = path;
  delete process.env.AGENTIC_CHAOS_NODE_CERTIFICATES;
  patch(require("node:tls"), "createSecureContext", (create, _, [options]) => {
    const made = create(options);
    if (!options?.ca && existsSync(path)) made.context.addCACert(readFileSync(path));
    return made;
  });
}

module.exports = { trust };
