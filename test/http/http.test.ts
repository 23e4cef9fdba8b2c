import { describe, expect, test } from "vitest";
import { API_KEY } from "../support/api.js";
import { runProgram } from "../support/run-program.js";
import { serverForFile, serverForTest } from "../support/server.js";

const { send, baseUrl, create } = await serverForFile({ max_body_size: "4m" });

const refusal = async (response) => ({ status: response.status, ...(await response.json()).error });

test("a missing or wrong key gets OpenAI's 401, with a request id", async () => {
  for (const authorization of ["", "Bearer wrong", "test-key"]) {
    const response = await send("GET", "/containers", undefined, { headers: { authorization } });
    expect(response.headers.get("x-request-id")).toMatch(/^req_\w+$/);
    expect(await refusal(response)).toEqual({
      status: 401,
      message: expect.stringMatching(/^Incorrect API key provided/),
      type: "invalid_request_error",
      param: null,
      code: "invalid_api_key",
    });
  }
});

test("a base URL without /v1 is told so", async () => {
  expect((await refusal(await fetch(baseUrl.replace("/v1", "/responses"), { method: "POST" }))).message).toContain(
    "must end in /v1",
  );
});

test("a body is read as JSON whatever its label, and with a byte order mark", async () => {
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  expect((await send("POST", "/conversations", '\ufeff{"metadata":{"a":"b"}}', { headers })).status).toBe(200);
});

describe("bad input is refused with its cause", () => {
  test.for([
    ["broken JSON", "{", 400, /not valid JSON/],
    ["an array", "[]", 400, /must be a JSON object/],
    ["deep nesting", "[".repeat(1_000_000), 400, /limit of 100 levels/],
    ["too many values", `{"commands":[${"1,".repeat(600_000)}1]}`, 413, /500000 values/],
    ["too large a body", JSON.stringify({ stdin: "x".repeat(5 << 20) }), 413, /4m.*max_body_size/],
    ["no commands", { commands: [] }, 400, /'commands'/],
    ["a NUL in a command", { commands: ["a\0"] }, 400, /'commands\[0\]'.*NUL/],
    ["too many commands", { commands: Array(101).fill("true") }, 400, /100 commands.*max_commands/],
    ["too long a command", { commands: ["x".repeat(1_048_577)] }, 400, /1m.*max_command_size/],
    ["too long a timeout", { commands: ["true"], timeout_ms: 3_600_001 }, 400, /max_command_timeout_ms/],
    ["too much output", { commands: ["true"], max_output_length: 10_485_761, stream: true }, 400, /max_output_length/],
  ])("%s", async ([, body, status, message]) => {
    expect(await refusal(await send("POST", `/containers/${id}/exec`, body))).toMatchObject({
      status,
      message: expect.stringMatching(message),
    });
  });

  test.for([
    ["/containers/%E0%A4%A", 400],
    ["/containers/a%00b", 404],
    ["/containers?limit=0", 400],
    ["/containers?order=up", 400],
  ])("GET %s", async ([path, status]) => {
    expect((await refusal(await send("GET", path))).status).toBe(status);
  });
});

const id = await create();

test("brackets inside strings are not nesting", async () => {
  expect((await send("POST", `/containers/${id}/exec`, { commands: [`: '\\"${"[".repeat(500)}'`] })).status).toBe(200);
});

test("the OpenAPI document describes the routes from their schemas", async () => {
  const { paths } = await (await fetch(baseUrl.replace("/v1", "/openapi.json"))).json();
  const exec = paths["/containers/{container_id}/exec"].post;
  expect(exec.requestBody.content["application/json"].schema.required).toEqual(["commands"]);
  expect(exec.parameters).toMatchObject([{ name: "container_id", in: "path" }]);
  expect(JSON.stringify(paths["/responses"].post.requestBody)).toContain("container_auto");
});

test("health is up while readiness says why no command can run", async () => {
  const broken = await serverForTest({ image: "shellyard/nosuch" });
  const root = broken.baseUrl.replace("/v1", "");
  expect((await fetch(`${root}/healthz`)).status).toBe(200);
  await expect
    .poll(async () => refusal(await fetch(`${root}/readyz`)))
    .toMatchObject({ status: 503, message: expect.stringContaining("shellyard/nosuch") });
  await expect(broken.create()).rejects.toMatchObject({ code: "image_unavailable" });
  expect((await broken.client.containers.list()).data).toEqual([]);
});

test("a request that offers HTTP/2 is answered in HTTP/1.1", async () => {
  const options = ["-s", "--http2", "-H", `Authorization: Bearer ${API_KEY}`, "-d", '{"commands":["echo hi"]}'];
  expect(
    JSON.parse((await runProgram("curl", [...options, `${baseUrl}/containers/${id}/exec`])).stdout).output[0].stdout,
  ).toBe("hi\n");
});
