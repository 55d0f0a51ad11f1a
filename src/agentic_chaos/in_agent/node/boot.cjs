// Node loads this first, because the launcher has named it in NODE_OPTIONS.
// Any Node may meet it, however old, so its syntax is plain.
"use strict";

// These only start the agent, so what they do is not its doing.
const LAUNCHERS = /(^|\/)(npm|npx|pnpm|pnpx|yarn|yarnpkg|corepack)(-cli|-[\d.]+)?(\.[cm]?js)?$/;

const certificates = process.env.AGENTIC_CHAOS_NODE_CERTIFICATES;
if (certificates) require("./certificates.cjs").trust(certificates);

const versions = process.versions;
const isSupported = parseInt(versions.node, 10) >= 20 && !versions.bun && !versions.deno;
const isWanted = process.env.AGENTIC_CHAOS_LINK && process.env.AGENTIC_CHAOS_HOOKS;

if (isSupported && isWanted && !LAUNCHERS.test(process.argv[1] || "")) require("./start.cjs");
