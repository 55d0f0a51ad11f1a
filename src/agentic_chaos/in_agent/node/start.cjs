// Installs our hooks in a Node process, before any of the agent's code runs.
"use strict";

const { realpathSync } = require("node:fs");
const { isMainThread } = require("node:worker_threads");
const causes = require("./causes.cjs");
const clock = require("./clock.cjs");
const crashes = require("./crashes.cjs");
const link = require("./link.cjs");
const stack = require("./stack.cjs");
const variables = require("./variables.cjs");

/** Set by the outermost process that runs the agent's own code. Its children are helpers. */
const MAIN = "AGENTIC_CHAOS_NODE_PID";

function install() {
  const { env } = process;
  const isOutermost = isMainThread && !env[MAIN] && !env.AGENTIC_CHAOS_MAIN_PID;
  // A library's command, such as tsx, may only start the process that runs the agent.
  const isMain = isOutermost && runsOwnCode();
  if (isMain) env[MAIN] = String(process.pid);
  const { hooks } = link;
  const isGuarded = hooks.has("watch") || hooks.has("block");
  const guard = isGuarded ? new (require("./effects.cjs").Guard)(hooks.has("block")) : undefined;

  if (!hooks.has("hasty")) causes.follow();
  if (hooks.has("virtual")) clock.install(isOutermost || hooks.has("served"));
  if (guard || hooks.has("dial")) require("./dialling.cjs").install(guard?.connection.bind(guard));
  guard?.install();
  require("./children.cjs").install(guard);
  require("./undici_door.cjs").install();
  require("./http_door.cjs").install();
  require("./http2_door.cjs").install();
  require("./serving.cjs").install();
  crashes.install();
  if (hooks.has("lines")) require("./lines.cjs").install();
  require("node:module").syncBuiltinESMExports();

  process.on("exit", () => {
    require.cache[require.resolve("./exchange.cjs")]?.exports.abandonAll();
    clock.publish();
    variables.reportChanges();
    const crash = crashes.fatal();
    // Either tells of the time that was skipped.
    link.ask(isMain || (isOutermost && crash) ? "exiting" : "ping", { crash });
  });
  // V8 would spend a fifth of a short run on optimising the HTTP parser of fetch.
  if (hooks.has("virtual"))
    require("node:v8").setFlagsFromString("--wasm-tiering-budget=1000000000");
  link.ask("started", { main: isOutermost });
}

function runsOwnCode() {
  try {
    return stack.isOwn(realpathSync(process.argv[1]));
  } catch {
    return true; // It was given no file, or one without its ending.
  }
}

try {
  install();
} catch (error) {
  link.reportBug(error);
  // Unhooked, the agent would make real calls that nothing guards.
  process.exit(70);
}
