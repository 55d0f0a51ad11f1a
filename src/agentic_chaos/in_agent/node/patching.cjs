"use strict";

/**
 * Replace a function, keeping its name, its length and what `util.promisify` looks for.
 * @param {any} owner @param {string} name
 * @param {(original: any, self: any, args: any[]) => any} apply
 */
function patch(owner, name, apply) {
  if (typeof owner[name] !== "function") throw new Error(`This Node has no ${name} to hook.`);
  owner[name] = new Proxy(owner[name], { apply });
}

module.exports = { patch };
