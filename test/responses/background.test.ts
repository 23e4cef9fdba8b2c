import OpenAI7 from "openai-7";
import { expect, test } from "vitest";
import { API_KEY, AUTO_SHELL, collect, containerOf, stdoutOf } from "../support/api.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const { upstream, run, baseUrl } = await serverForFile();
const client = new OpenAI7({ baseURL: baseUrl, apiKey: API_KEY });
const request = { model: "m", input: "go", tools: [AUTO_SHELL], background: true };
const WAITS = "echo early; until [ -e go ]; do sleep 0.05; done; echo late";

test("a background response is queued, and can be polled to its end", async () => {
  upstream.script(shellStep(WAITS), { text: "done" });
  const queued = await client.responses.create({ ...request, store: false });
  expect(queued).toMatchObject({ status: "queued", output: [], usage: null });
  await expect(client.responses.create({ ...request, previous_response_id: queued.id })).rejects.toThrow(
    "still running",
  );

  await run(containerOf(queued), "touch go");
  await expect
    .poll(() => client.responses.retrieve(queued.id, { stream: false }))
    .toMatchObject({ status: "completed", output_text: "done" });
});

test("a dropped stream does not stop it, and resumes with no event missed or repeated", async () => {
  upstream.script(shellStep(WAITS), { text: "done" });
  const events = [];
  for await (const event of await client.responses.create({ ...request, stream: true })) {
    events.push(event);
    if (event.delta?.stdout) break;
  }
  const { response } = events[0];
  const resumed = await client.responses.retrieve(response.id, { stream: true, starting_after: events.length - 1 });
  await run(containerOf(response), "touch go");
  events.push(...(await collect(resumed)));

  expect(events.slice(0, 3).map(({ type }) => type)).toEqual([
    "response.created",
    "response.queued",
    "response.in_progress",
  ]);
  expect(events.map(({ sequence_number }) => sequence_number)).toEqual([...events.keys()]);
  expect(stdoutOf(events.at(-1).response)).toEqual(["early\nlate\n"]);
  expect(await collect(await client.responses.retrieve(response.id, { stream: true }))).toEqual(events);
  expect((await client.responses.stream({ response_id: response.id }).finalResponse()).output_text).toBe("done");
});

test("cancelling kills its command, keeps the output so far, and can be repeated", async () => {
  upstream.script(shellStep("echo early; sleep 500", "touch never"));
  const { id, ...queued } = await client.responses.create(request);
  await expect.poll(async () => (await run(containerOf(queued), "pgrep -cx sleep")).stdout).toBe("1\n");

  const cancelled = await client.responses.cancel(id);
  expect(cancelled).toMatchObject({ status: "cancelled", error: null });
  expect(cancelled.output[1]).toMatchObject({
    status: "incomplete",
    output: [
      { stdout: "early\n", stderr: expect.stringContaining("cancelled"), outcome: { exit_code: -1 } },
      { stderr: expect.stringContaining("not run"), outcome: { exit_code: -1 } },
    ],
  });
  expect((await run(containerOf(queued), "pgrep -cx sleep; ls")).stdout).toBe("0\n");
  expect(await client.responses.cancel(id)).toEqual(cancelled);
});

test("a foreground response cannot be cancelled, but its stream can be replayed", async () => {
  upstream.script(shellStep("echo a"), { text: "done" });
  const { id, output } = await client.responses.create({ ...request, background: false });
  await expect(client.responses.cancel(id)).rejects.toThrow("background");
  expect((await client.responses.stream({ response_id: id }).finalResponse()).output).toMatchObject(output);
});
