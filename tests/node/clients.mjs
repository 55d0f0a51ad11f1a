// Prints, as JSON, what each HTTP client makes of each URL that it is given.

import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import axios from "axios";
import got from "got";
import { HttpsProxyAgent } from "https-proxy-agent";
import nodeFetch from "node-fetch";
import * as undici from "undici";

const { CA: ca, PROXY, TIMEOUT } = process.env;
const timeout = Number(TIMEOUT);
const body = "sént";
const post = { method: "POST", body };
const signal = () => AbortSignal.timeout(timeout);
const agentFor = (url) => {
  if (PROXY) return new HttpsProxyAgent(PROXY);
  return url.startsWith("https") ? new https.Agent({ ca }) : undefined;
};
const timeouts = { headersTimeout: timeout, bodyTimeout: timeout };
const dispatcher = () =>
  PROXY
    ? new undici.ProxyAgent({ uri: PROXY, requestTls: { ca }, ...timeouts })
    : new undici.Agent({ connect: { ca }, ...timeouts });
const read = async (reply) => [reply.status, reply.headers.get("x-mark"), await reply.text()];

const CLIENTS = {
  async fetch(url) {
    return read(await fetch(url, { ...post, signal: signal() }));
  },
  async undici(url) {
    const reply = await undici.request(url, { ...post, dispatcher: dispatcher() });
    return [reply.statusCode, reply.headers["x-mark"], (await reply.body.bytes()).length];
  },
  http(url) {
    return new Promise((resolve, reject) => {
      const options = { method: "POST", agent: agentFor(url), timeout, ca };
      const request = (url.startsWith("https") ? https : http).request(url, options, (reply) =>
        text(reply).then(
          (all) => resolve([reply.statusCode, reply.headers["x-mark"], all]),
          reject,
        ),
      );
      request.on("error", reject).on("timeout", () => request.destroy(new Error("timed out")));
      request.write(body);
      request.end();
    });
  },
  async axios(url) {
    const options = { httpsAgent: agentFor(url), timeout, validateStatus: null, proxy: false };
    const reply = await axios.post(url, body, options);
    return [reply.status, reply.headers["x-mark"], reply.data];
  },
  async got(url) {
    const options = { https: { certificateAuthority: ca }, timeout: { request: timeout } };
    const reply = await got(url, { ...post, ...options, throwHttpErrors: false });
    return [reply.statusCode, reply.headers["x-mark"], reply.body];
  },
  async "node-fetch"(url) {
    return read(await nodeFetch(url, { ...post, agent: agentFor(url), signal: signal() }));
  },
};

const described = ({ name, code, message, cause }) => ({
  ...{ name, code, message: message.replace(/http\S+|:\d+/g, "") },
  cause: cause && described(cause),
});
const [names, ...urls] = process.argv.slice(2);
const seen = urls.map(async (url) => {
  const tries = names
    .split(",")
    .map(async (name) => [name, await CLIENTS[name](url).catch(described)]);
  return Object.fromEntries(await Promise.all(tries));
});
console.log(JSON.stringify(await Promise.all(seen)));
