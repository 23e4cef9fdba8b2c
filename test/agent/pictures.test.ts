import { expect, test } from "vitest";
import { AUTO_SHELL, containerOf } from "../support/api.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ max_pictures: 3 });
const { upstream } = server;

/** Each picture is a PNG's first bytes and then its name. */
const view = (...names) =>
  `${names.map((name) => `printf '\\211PNG${name}' > /tmp/${name}`).join("; ")}; view_image ${names.map((name) => `/tmp/${name}`).join(" ")}`;
const picturesIn = ({ body }) =>
  [...JSON.stringify(body).matchAll(/data:image\/png;base64,([^"]*)/g)].map(([, base64]) => atob(base64).slice(4));

function ask(steps, fields = {}, { client, upstream } = server) {
  upstream.script(...steps, { text: "done" });
  return client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL], ...fields });
}

test("the model sees what view_image names, and the client sees an ordinary shell call", async () => {
  const response = await ask([shellStep(`${view("a")}; rm /tmp/a`, `${view("b")} >/dev/null`)]);
  expect(picturesIn(upstream.requests[1])).toEqual(["a", "b"]);
  expect(response.output[1].output).toEqual([
    { stdout: "Attached /tmp/a\n", stderr: "", outcome: { type: "exit", exit_code: 0 } },
    { stdout: "", stderr: "", outcome: { type: "exit", exit_code: 0 } },
  ]);
  expect(JSON.stringify(response)).not.toContain("base64");

  const { stdout } = await server
    .run(containerOf(response), `${view("c")} >/dev/null`)
    .then(() => server.run(containerOf(response), "ls -A /tmp"));
  expect(stdout).toBe("b\nc\n");
  await ask([], { previous_response_id: response.id });
  expect(picturesIn(upstream.requests[0])).toEqual([]);
});

test("a prompt holds only the latest pictures, and says where others were", async () => {
  await ask([shellStep(view("a", "b")), shellStep(view("c", "d")), shellStep(view("e", "f", "g", "h"))]);
  expect(upstream.requests.map(picturesIn)).toEqual([[], ["a", "b"], ["b", "c", "d"], ["f", "g", "h"]]);
  expect(JSON.stringify(upstream.requests[3].body)).toMatch(
    /A picture was here.*1 of this call's pictures cannot be shown/,
  );
});

test("pictures are compacted before any text", async () => {
  const small = await serverForTest({ context_window: 8000 });
  const steps = ["a", "b", "c", "d", "e", "f"].map((name) => shellStep(`${view(name)}; seq -s ${name} 80`));
  await ask(steps, {}, small);
  const last = small.upstream.requests.at(-1);
  expect(picturesIn(last).at(-1)).toBe("f");
  expect(picturesIn(last)).not.toContain("a");
  expect(JSON.stringify(last.body)).toContain("39a40a41");
});

test.for([
  ["echo text > a; view_image a", "not a PNG, JPEG, GIF or WebP"],
  ["view_image absent", "does not exist"],
  ["mkfifo a; view_image a", "not a regular file"],
  ["head -c 4M /dev/zero > a; view_image a", "has 4.0 MB, and the limit is 3.5 MB"],
  [view(..."abcdefghi"), "can show 8 pictures"],
])("%s fails with the reason", async ([command, reason]) => {
  const [result] = (await ask([shellStep(command)])).output[1].output;
  expect(result).toMatchObject({ stderr: expect.stringContaining(reason), outcome: { exit_code: 1 } });
  expect(picturesIn(upstream.requests[1])).toEqual([]);
});

test("what a command puts in a picture's place is not shown", async () => {
  const swap = (make) =>
    `${view("a")}; for f in /tmp/.shellyard-pictures-$SHELLYARD_COMMAND/*; do rm $f; ${make} $f; done`;
  await ask([
    shellStep(
      swap("mkfifo"),
      swap("ln -s /.shellyard/state/journal"),
      swap("(printf '\\211PNG'; head -c 9M /dev/zero) >"),
    ),
  ]);
  expect(picturesIn(upstream.requests[1])).toEqual([]);
  expect(JSON.stringify(upstream.requests[1].body)).toContain("3 of this call's pictures cannot be shown");
});

test.for([
  [400, "This model does not support image input"],
  [404, "No endpoints found that support image input"],
  [500, "Kaputt"],
])("a model that refuses with %i %j gets a sentence", async ([status, message]) => {
  upstream.respondWith((body) => {
    if (picturesIn({ body }).length > 0) return { error: { status, body: { error: { message } } } };
    return body.messages.length === 1 ? shellStep(view(message[0])) : { text: JSON.stringify(body.messages) };
  });
  const response = await server.client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL] });
  expect(response.output_text).toContain("cannot be shown to this model");
  expect(response.warnings).toMatchObject([{ code: "tool_images_left_out" }]);
});

test("an outage costs the model no picture", async () => {
  await ask([shellStep(view("a")), { error: { status: 503, body: "overloaded" } }]);
  expect(upstream.requests.map(picturesIn)).toEqual([[], ["a"], ["a"]]);
});

test("with max_pictures 0 none is sent", async () => {
  const blind = await serverForTest({ max_pictures: 0 });
  await ask([shellStep(view("a"))], {}, blind);
  expect(picturesIn(blind.upstream.requests[1])).toEqual([]);
  expect(JSON.stringify(blind.upstream.requests[1].body)).toContain("cannot be shown to this model");
});
