// Tells the sandbox which connections carry calls that the engine has let out.
"use strict";

const { fstatSync } = require("node:fs");
const net = require("node:net");
const causes = require("./causes.cjs");
const link = require("./link.cjs");
const { patch } = require("./patching.cjs");

/**
 * `onOther` hears of any other connection, and may refuse it with an error number.
 * @param {(host: string, port: number) => number | undefined} [onOther]
 */
function install(onOther) {
  // Only the native handle sees each address that is tried, and nothing exports its class.
  const probe = /** @type {any} */ (new net.Socket());
  causes.unobserved(() => probe.connect({ port: 1, host: "nowhere", lookup() {} }));
  const handles = Object.getPrototypeOf(probe._handle);
  probe.destroy();
  for (const [name, bind, anywhere] of [
    ["connect", "bind", "0.0.0.0"],
    ["connect6", "bind6", "::"],
  ]) {
    patch(handles, name, (connect, handle, [request, host, port]) => {
      if (link.isAt(host, port)) return connect.call(handle, request, host, port);
      if (causes.context().isRealCall) {
        if (handle.fd < 0) handle[bind](anywhere, 0, 0); // Until then there is no socket to name.
        if (handle.fd >= 0) link.ask("dialling", { inode: fstatSync(handle.fd).ino });
      } else {
        const refusal = onOther?.(host, port);
        if (refusal) return refusal;
      }
      return connect.call(handle, request, host, port);
    });
  }
}

module.exports = { install };
