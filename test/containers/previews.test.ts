import { once } from "node:events";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { API_KEY } from "../support/api.js";
import { withNewKey } from "../support/keys.js";
import { makePreview, openPreview, startEcho, visit } from "../support/previews.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ allowed_hosts: ["*.localhost"] });
const { client } = server;
const id = await server.create();
const echo = await startEcho(server, id, 3000, 3001);
const preview = await makePreview(server, id, 3000);
const withToken = { "x-shellyard-preview-token": preview.token };
const statusOf = async (...args) => (await visit(server, ...args)).status;

function openSocket({ url, token }, headers = {}, path = "/socket") {
  const all = { host: new URL(url).host, cookie: `shellyard-preview=${token}`, ...headers };
  return new WebSocket(server.baseUrl.replace("/v1", path), { headers: all });
}

test("a port has a host of its own, on which every path is the program's", async () => {
  const { port } = new URL(server.baseUrl);
  expect(preview.url).toBe(`http://3000-${id.slice(5)}.localhost:${port}/?shellyard_token=${preview.token}`);
  expect(preview.expires_at - preview.created_at).toBe(86_400);
  for (const url of ["/healthz", "/console/", "/v1/containers?a=%2f+b"])
    expect((await visit(server, preview, url)).json).toMatchObject({
      url,
      headers: { host: new URL(preview.url).host },
    });
  const body = Buffer.alloc(5 << 20);
  for (const framing of [{}, { "transfer-encoding": "chunked" }]) {
    const { json } = await visit(server, preview, "/", { method: "PUT", body, headers: { ...withToken, ...framing } });
    expect(json).toMatchObject({ method: "PUT", bytes: body.length });
  }
});

test("the link becomes a cookie for that host alone, and the program never sees the token", async () => {
  const welcome = await visit(server, preview, `//elsewhere.test/a?b=%2f&shellyard_token=${preview.token}`, {
    headers: {},
  });
  expect([welcome.status, welcome.headers.location]).toEqual([302, "/elsewhere.test/a?b=%2f"]);
  expect(welcome.headers["set-cookie"].join()).not.toMatch(/domain/i);
  const cookie = ["own=1", ...welcome.headers["set-cookie"].map((line) => line.split(";")[0])].join("; ");
  const { body, json } = await visit(server, preview, "/", { headers: { cookie, referer: preview.url } });
  expect(json.headers.cookie).toBe("own=1");
  expect(body).not.toContain(preview.token);
  expect((await visit(server, preview)).body).not.toContain(preview.token);
  expect((await visit(server, preview, "/cookies")).headers["set-cookie"]).toEqual(["a=1; Path=/"]);
});

test("only the token of that port opens it, and it opens nothing else", async () => {
  const other = await makePreview(server, id, 3001);
  expect(await statusOf(other)).toBe(200);
  expect(await statusOf({ ...preview, token: other.token })).toBe(401);
  expect(await statusOf({ ...preview, token: `${preview.token.slice(0, 33)}${other.token.slice(33)}` })).toBe(401);
  expect(await statusOf(preview, "/", { headers: { authorization: `Bearer ${API_KEY}` } })).toBe(401);
  const asKey = await server.send("GET", "/containers", undefined, {
    headers: { authorization: `Bearer ${preview.token}` },
  });
  const fromPage = await server.send("GET", "/containers", undefined, {
    headers: { origin: new URL(preview.url).origin },
  });
  expect([asKey.status, fromPage.status]).toEqual([401, 403]);

  const stranger = await withNewKey(server, { name: "stranger", tenant: "other" });
  await expect(makePreview(stranger, id, 3000)).rejects.toMatchObject({ status: 404 });
  await expect(stranger.client.get(`/containers/${id}/previews`)).rejects.toMatchObject({ status: 404 });
  await expect(stranger.client.delete(`/containers/${id}/previews/${other.id}`)).rejects.toMatchObject({ status: 404 });
});

test("streams and WebSockets pass, until the link is revoked", async () => {
  const own = await makePreview(server, id, 3000);
  const stream = await openPreview(server, own, "/stream", { headers: { "x-shellyard-preview-token": own.token } });
  expect(String((await once(stream, "data"))[0])).toBe("first");
  const socket = openSocket(own, { origin: new URL(own.url).origin });
  expect(String((await once(socket, "message"))[0])).toBe("hi");
  await expect(once(openSocket(own, { origin: "http://elsewhere.test" }), "open")).rejects.toThrow("403");

  const cut = Promise.all([once(stream, "error"), once(socket, "close")]);
  await client.delete(`/containers/${id}/previews/${own.id}`);
  expect([await statusOf(own), await statusOf(preview)]).toEqual([401, 200]);
  await cut;
});

test("a link ends at its time, and with its key", async () => {
  const guest = await withNewKey(server, { name: "guest" });
  const [brief, guests] = [
    await makePreview(server, id, 3000, { expires_after: { seconds: 2 } }),
    await makePreview(guest, id, 3000),
  ];
  expect(await statusOf(guests)).toBe(200);
  await guest.revoke();
  expect(await statusOf(guests)).toBe(401);
  await expect.poll(() => statusOf(brief)).toBe(401);
  const listed = (await client.get(`/containers/${id}/previews`)).data;
  expect(listed).toContainEqual(preview);
  expect(listed.filter(({ id }) => id === brief.id || id === guests.id)).toEqual([]);
});

test("a visitor is told of a closed port, a program that speaks no HTTP, and a deleted container", async () => {
  const doomed = await server.create();
  const closed = await makePreview(server, doomed, 4000);
  expect(await visit(server, closed)).toMatchObject({ status: 502, json: { error: { code: "port_closed" } } });
  expect(await visit(server, preview, "/garbage")).toMatchObject({
    status: 502,
    json: { error: { code: "preview_failed" } },
  });
  await client.containers.delete(doomed);
  expect(await visit(server, closed)).toMatchObject({ status: 404, body: expect.stringContaining("was deleted") });
});

test("a program's headers keep their bytes, and none can begin another", async () => {
  const answering = (lines) => {
    const answer = Buffer.from(`HTTP/1.1 200 OK\r\n${lines}\r\n\r\nok`).toString("base64");
    return visit(server, preview, "/raw", { headers: { ...withToken, "x-answer": answer } });
  };
  const value = 'attachment; filename="上海\u010d\u010aset-cookie: a=1; Domain=localhost"';
  for (const framing of ["content-length: 2", "connection: close"]) {
    const { headers, body } = await answering(`${framing}\r\ncontent-disposition: ${value}`);
    const got = Buffer.from(headers["content-disposition"], "latin1").toString();
    expect([got, headers["set-cookie"], body]).toEqual([value, undefined, "ok"]);
  }
  expect((await answering("transfer-encoding: gzip")).status).toBe(502);
});

test("a visitor who leaves before a WebSocket's answer keeps no connection", async () => {
  const socket = openSocket(preview, {}, "/silent").on("error", () => {});
  await echo.prints("WS /silent");
  socket.terminate();
  await echo.prints("left");
});

test("more requests than there are places all get their turn", async () => {
  const statuses = await Promise.all(Array.from({ length: 200 }, () => statusOf(preview)));
  expect(new Set(statuses)).toEqual(new Set([200]));
});

test("below preview_domain a link is https, and takes only the cookie that no other host can set", async () => {
  const own = await serverForTest({ preview_domain: "preview.example.test" });
  const container = await own.create();
  await startEcho(own, container, 3000);
  const link = await makePreview(own, container, 3000);
  expect(link.url).toMatch(/^https:\/\/3000-\w+\.preview\.example\.test\/\?/);
  const withCookie = (name) => visit(own, link, "/", { headers: { cookie: `${name}=${link.token}` } });
  expect((await withCookie("__Host-shellyard-preview")).json.headers["x-forwarded-proto"]).toBe("https");
  expect((await withCookie("shellyard-preview")).status).toBe(401);
});
