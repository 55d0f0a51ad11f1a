// Speaks docs/link.md: opens one exchange for a POST to argv[2], and prints the steps that it gets.
import { connect } from "node:net";

const [port, token] = process.env.AGENTIC_CHAOS_LINK.split("/");
const socket = connect(port, "127.0.0.1");
const incoming = socket[Symbol.asyncIterator]();
let unread = Buffer.alloc(0);

async function read(size) {
  while (unread.length < size) unread = Buffer.concat([unread, (await incoming.next()).value]);
  const data = unread.subarray(0, size);
  unread = unread.subarray(size);
  return data;
}

async function ask(topic, fields) {
  const bodies = [];
  const text = JSON.stringify({ topic, pid: process.pid, ...fields }, function (key, value) {
    if (!Buffer.isBuffer(this[key])) return value;
    bodies.push(this[key]);
    return { $bytes: this[key].length };
  });
  const lengths = Buffer.alloc(8);
  lengths.writeUInt32BE(Buffer.byteLength(text));
  lengths.writeUInt32BE(Buffer.concat(bodies).length, 4);
  socket.write(Buffer.concat([lengths, Buffer.from(text), ...bodies]));

  const header = await read(8);
  const reply = await read(header.readUInt32BE());
  let rest = await read(header.readUInt32BE(4));
  return JSON.parse(reply, (_, value) => {
    if (value?.$bytes === undefined) return value;
    const body = rest.subarray(0, value.$bytes);
    rest = rest.subarray(value.$bytes);
    return body;
  });
}

socket.write(token);
const body = Buffer.from('{"model": "m", "messages": [{"role": "user", "content": "Grüße"}]}');
const request = { type: "request", method: "POST", url: process.argv[2], headers: [], body };
const { steps } = await ask("open", { request });
for (const { type, fault, response, limit } of steps) {
  const code = response && JSON.parse(response.body).error.code;
  console.log(JSON.stringify({ type, fault, status: response?.status, code, limit }));
}
await ask("mark", { success: true, reason: "half a pair: \ud83d" });
socket.destroy();
