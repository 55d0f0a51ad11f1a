// One retry budget for every call, which heeds Retry-After and stops when no retry can help.

import { setTimeout as sleep } from "node:timers/promises";

export async function patiently(attempt) {
  for (let left = 3; ; left--) {
    try {
      return await attempt();
    } catch (error) {
      const pause = error.pause ?? 1000;
      if (!left || pause > 60_000) throw error;
      await sleep(pause);
    }
  }
}

/** Gives a whole reply's text, once `check` has accepted it. */
export function fetchWhole(url, options, check) {
  return patiently(async () => {
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(10_000) });
    const text = await response.text();
    if (!response.ok) {
      const error = new Error(`HTTP ${response.status}: ${text}`);
      throw Object.assign(error, { pause: pauseAfter(response, text) });
    }
    check(text);
    return { text, type: response.headers.get("content-type") };
  });
}

function pauseAfter({ status, headers }, text) {
  const passes = status >= 500 || (status === 429 && !text.includes("insufficient_quota"));
  const asked = headers.get("retry-after") ?? "1";
  if (!passes) return Infinity;
  return /^[\d.]+$/.test(asked) ? 1000 * asked : Date.parse(asked) - Date.now();
}
