// The clocks that the agent reads.
"use strict";

const { patch } = require("./patching.cjs");

/** In milliseconds. `ahead` moves only the date and time of day. */
const offsets = { skipped: 0, ahead: 0 };

const { now: realDate } = Date;
const { uptime } = process;
const realNow = () => uptime() * 1000;

function install() {
  const now = () => realDate() + Math.round(offsets.skipped + offsets.ahead);
  patch(Date, "now", now);
  globalThis.Date = new Proxy(Date, {
    apply: (Real) => new Real(now()).toString(),
    construct: (Real, args, kind) => Reflect.construct(Real, args.length ? args : [now()], kind),
  });
  Date.prototype.constructor = Date;
  patch(performance, "now", (real) => real.call(performance) + offsets.skipped);
  patch(process, "uptime", (real) => real() + offsets.skipped / 1000);
  patch(process.hrtime, "bigint", (real) => real() + BigInt(Math.round(offsets.skipped * 1e6)));
  patch(process, "hrtime", (_, __, [[seconds, nanoseconds] = [0, 0]]) => {
    const since = process.hrtime.bigint() - BigInt(seconds) * 10n ** 9n - BigInt(nanoseconds);
    return [Number(since / 10n ** 9n), Number(since % 10n ** 9n)];
  });
}

module.exports = { install, offsets, realNow };
