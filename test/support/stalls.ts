import { once } from "node:events";
import { connect } from "node:net";
import { API_KEY } from "./api.js";

/** Sends the start of a request on a connection of its own, and then neither sends nor reads. */
export async function stall(
  baseUrl,
  method,
  path,
  { body = "", length = body.length, type = "application/json", key = API_KEY } = {},
) {
  const { hostname, port, host } = new URL(baseUrl);
  const socket = connect(Number(port), hostname).on("error", () => {});
  await once(socket.pause(), "connect");
  const headers = `host: ${host}\r\nauthorization: Bearer ${key}\r\ncontent-type: ${type}\r\ncontent-length: ${length}`;
  socket.write(`${method} /v1${path} HTTP/1.1\r\n${headers}\r\n\r\n${body}`);
  return socket;
}
