import OpenAI7 from "openai-7";
import { describe, expect, test } from "vitest";
import { response as responseSchema } from "../../src/protocol/responses/responses.js";
import { API_KEY, AUTO_SHELL, collect, containerOf, eventsOf, exited, stdoutOf } from "../support/api.js";
import { query } from "../support/engine.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ pool_size: 1, upstream_retries: 0, max_steps: 8 });
const { client, upstream, create, run } = server;
const ask = (extra = {}) => client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL], ...extra });
const lastMessages = () => upstream.requests.at(-1).body.messages;

describe("a response with the hosted shell", () => {
  test("runs the model's commands in a container, and gives the model their results", async () => {
    upstream.script(shellStep("echo out; echo err >&2; exit 3", "pwd"), { text: "done" });
    const response = await ask({ instructions: "Be brief." });

    const { call_id } = response.output[0];
    expect(responseSchema.safeParse(response).error).toBeUndefined();
    expect(response).toMatchObject({
      status: "completed",
      output_text: "done",
      usage: { input_tokens: 20, output_tokens: 10, total_tokens: 30 },
    });
    expect(response.output.slice(0, 2)).toEqual([
      {
        id: expect.stringMatching(/^sh_[0-9a-f]{50}$/),
        type: "shell_call",
        status: "completed",
        call_id: expect.stringMatching(/^call_\w{24}$/),
        action: { commands: ["echo out; echo err >&2; exit 3", "pwd"], timeout_ms: null, max_output_length: null },
        environment: { type: "container_reference", container_id: containerOf(response) },
      },
      {
        id: expect.stringMatching(/^sho_/),
        type: "shell_call_output",
        status: "completed",
        call_id,
        max_output_length: null,
        output: [
          { stdout: "out\n", stderr: "err\n", outcome: exited(3) },
          { stdout: "/mnt/data\n", stderr: "", outcome: exited(0) },
        ],
      },
    ]);
    expect(upstream.requests[0].body.tools.map((tool) => tool.function.name)).toEqual(["shell"]);
    expect(lastMessages()[0]).toMatchObject({ role: "system", content: expect.stringContaining("Be brief.") });
    expect(lastMessages().at(-1).content).toMatch(/exit_code: 3\nstdout:\nout\n\nstderr:\nerr\n[\s\S]*\/mnt\/data/);
    expect((await client.containers.retrieve(containerOf(response))).name).toBe("auto");
  });

  test("is retrieved as it was returned, until it is deleted", async () => {
    upstream.script(shellStep("printf 'a\\0b'"), { text: "done" });
    const response = await ask();
    expect(await client.responses.retrieve(response.id)).toEqual(response);
    await client.responses.delete(response.id);
    await expect(client.responses.retrieve(response.id)).rejects.toMatchObject({
      status: 404,
      error: { message: `Response with id '${response.id}' not found.` },
    });
    expect(query(server.dataDir, "select id from items where parent_id = ?", response.id)).toEqual([]);
  });

  test("runs in a referenced container", async () => {
    const container_id = await create();
    await run(container_id, "echo mine > f");
    upstream.script(shellStep("cat f"), { text: "done" });
    expect(
      stdoutOf(await ask({ tools: [{ type: "shell", environment: { type: "container_reference", container_id } }] })),
    ).toEqual(["mine\n"]);
  });

  test("keeps its container and history through previous_response_id, but not its instructions", async () => {
    upstream.script(shellStep("echo kept > f"), { text: "one" }, shellStep("cat f"), { text: "two" });
    const first = await ask({ instructions: "FIRST ONLY" });
    const second = await ask({ input: "again", previous_response_id: first.id });
    expect(stdoutOf(second)).toEqual(["kept\n"]);
    expect(
      lastMessages()
        .map(({ role }) => role)
        .filter((role) => role !== "system"),
    ).toEqual(["user", "assistant", "tool", "assistant", "user", "assistant", "tool"]);
    expect(JSON.stringify(lastMessages())).not.toContain("FIRST ONLY");
  });

  test("honours the model's timeout and output cap", async () => {
    upstream.script(
      {
        calls: [
          { name: "shell", arguments: { commands: ["seq 999; sleep 60"], timeout_ms: 500, max_output_length: 20 } },
        ],
      },
      { text: "done" },
    );
    const [, { output, max_output_length }] = (await ask()).output;
    expect({ max_output_length, ...output[0] }).toMatchObject({
      max_output_length: 20,
      stdout: expect.stringContaining("omitted"),
      outcome: { type: "timeout" },
    });
  });

  test("stores each step before the model is asked again", async () => {
    const storedAtEachStep = [];
    upstream.respondWith(() => {
      const [{ n }] = query(
        server.dataDir,
        "select count(*) n from items i join responses r on r.id = i.parent_id where owner is not null and side = 'output'",
      );
      return storedAtEachStep.push(n) < 3 ? shellStep("true") : { text: "done" };
    });
    await ask();
    expect(storedAtEachStep).toEqual([0, 2, 4]);
  });

  test("ends with a message even if the model says nothing", async () => {
    upstream.script({ ...shellStep("true"), text: "\n\n" }, { text: "" });
    expect((await ask()).output.map(({ type }) => type)).toEqual(["shell_call", "shell_call_output", "message"]);
  });
});

describe.for([
  ["6", client, (event) => event.event ?? event],
  ["7", new OpenAI7({ baseURL: server.baseUrl, apiKey: API_KEY }), (event) => event],
])("responses.stream() of openai %s", ([, sdk, unwrap]) => {
  test("gets the events in OpenAI's order, and folds them into the stored response", async () => {
    upstream.script(shellStep("echo a", "echo b >&2"), { text: "done" });
    const stream = sdk.responses.stream({ model: "m", input: "go", tools: [AUTO_SHELL] });
    const events = (await collect(stream)).map(unwrap);

    const command = ["added", "delta", "done"].map((stage) => `shell_call_command.${stage}`);
    const output = ["delta", "done"].map((stage) => `shell_call_output_content.${stage}`);
    const types = events
      .map(({ type }) => type.replace("response.", ""))
      .filter((type, index, all) => type !== all[index - 1]);
    expect(types).toEqual([
      ...["created", "in_progress", "output_item.added", ...command, ...command, "output_item.done"],
      ...["output_item.added", ...output, ...output, "output_item.done"],
      ...[
        "output_item.added",
        "content_part.added",
        "output_text.delta",
        "output_text.done",
        "content_part.done",
        "output_item.done",
        "completed",
      ],
    ]);
    expect(events.map(({ sequence_number }) => sequence_number)).toEqual([...events.keys()]);
    expect(containerOf(events[0].response)).toMatch(/^cntr_/);

    const final = await stream.finalResponse();
    expect(stdoutOf(final)).toEqual(["a\n", ""]);
    expect(final.output).toMatchObject((await client.responses.retrieve(final.id)).output);
  });

  test("sees output while the command is still running", async () => {
    upstream.script(shellStep("echo early; until [ -e go ]; do sleep 0.05; done; echo late"), { text: "done" });
    const stream = sdk.responses.stream({ model: "m", input: "go", tools: [AUTO_SHELL] });
    let container;
    for await (const event of stream) {
      container ??= containerOf(event.response);
      if (unwrap(event).delta?.stdout === "early\n") await run(container, "touch go");
    }
    expect(stdoutOf(await stream.finalResponse())).toEqual(["early\nlate\n"]);
  });
});

test("openai 6 gets the shell events unwrapped if it asks", async () => {
  upstream.script(shellStep("true"), { text: "done" });
  const options = { headers: { "x-shellyard-shell-events": "raw" } };
  const events = await collect(
    await client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL], stream: true }, options),
  );
  expect(events[3].type).toBe("response.shell_call_command.added");
});

describe("a model that calls badly", () => {
  test.for([
    [{ name: "shell", arguments: '{"commands": ["ls"' }, /not valid JSON/],
    [{ name: "shell", arguments: { path: "." } }, /Missing required parameter: 'commands'/],
    [{ name: "shell", arguments: { commands: ["ls"], timeout_ms: 1e9 } }, /timeout_ms.*3600000/],
    [{ name: "bash", arguments: {} }, /no tool named 'bash'.*shell/],
  ])("is told what is wrong with %j, and can correct it", async ([call, complaint]) => {
    upstream.script({ calls: [call] }, shellStep("echo fixed"), { text: "done" });
    expect(stdoutOf(await ask())).toEqual(["fixed\n"]);
    expect(upstream.requests[1].body.messages.at(-1)).toMatchObject({
      role: "tool",
      content: expect.stringMatching(complaint),
    });
  });

  test("may send one command as a string", async () => {
    upstream.script(
      { calls: [{ name: "shell", arguments: { commands: "[ -d / ] && echo one", timeout_ms: 0 } }] },
      { text: "done" },
    );
    expect(stdoutOf(await ask())).toEqual(["one\n"]);
  });

  test("is given up on if it never corrects itself", async () => {
    upstream.respondWith(() => ({ calls: [{ name: "shell", arguments: "{" }] }));
    await expect(ask()).rejects.toMatchObject({ code: "invalid_tool_calls" });
  });

  test("is stopped at the step limit", async () => {
    upstream.respondWith(() => shellStep("true"));
    expect(await ask()).toMatchObject({ status: "incomplete", incomplete_details: { reason: "max_steps" } });
    expect(upstream.requests).toHaveLength(8);
  });
});

describe("an upstream failure", () => {
  const failure = { error: { status: 500, body: { error: { message: "the GPU fell over" } } } };

  test("before any command can be retried, and leaves no container", async () => {
    const before = (await client.containers.list({ limit: 1 })).data[0].id;
    upstream.script(failure);
    const error = await ask().catch((thrown) => thrown);
    expect(error.message).toContain("the GPU fell over");
    expect(error.headers.get("x-should-retry")).toBeNull();
    expect((await client.containers.list({ limit: 1 })).data[0].id).toBe(before);
  });

  test("after a command stops the SDK from retrying", async () => {
    upstream.script(shellStep("true"), failure, shellStep("true"), failure);
    await expect(
      client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL] }, { maxRetries: 2 }),
    ).rejects.toThrow("GPU");
    expect(upstream.requests).toHaveLength(2);
  });

  test("in a stream is an error event, then a failed response with its finished steps", async () => {
    upstream.script(shellStep("echo a"), failure);
    const events = await collect(
      eventsOf(await server.send("POST", "/responses", { model: "m", input: "go", tools: [AUTO_SHELL], stream: true })),
    );
    expect(events.slice(-2)).toMatchObject([
      { type: "error", error: { message: expect.stringContaining("GPU") } },
      { type: "response.failed", response: { status: "failed" } },
    ]);
    expect(stdoutOf(await client.responses.retrieve(events[0].response.id))).toEqual(["a\n"]);
  });
});

test("with no upstream, literal runs and any other model names the setting", async () => {
  const bare = (await serverForTest({ upstream_url: "" })).client;
  expect((await bare.models.list()).data.map(({ id }) => id)).toEqual(["literal"]);
  expect(
    (await bare.responses.create({ model: "literal", input: "echo $((6*7))", tools: [AUTO_SHELL] })).output_text,
  ).toContain("42");
  await expect(bare.responses.create({ model: "gpt", input: "hi" })).rejects.toThrow("SHELLYARD_UPSTREAM_URL");
});
