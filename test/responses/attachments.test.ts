import { expect, test } from "vitest";
import { AUTO_SHELL, containerOf, stdoutOf } from "../support/api.js";
import { bytesOf, citationsOf, promptOf, refusal, upload } from "../support/files.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const { client, upstream, create, run } = await serverForFile();

const base64 = (content) => Buffer.from(content).toString("base64");
const inlineFile = (filename, content) => ({
  type: "input_file",
  filename,
  file_data: `data:text/csv;base64,${base64(content)}`,
});
const ask = (parts, fields = {}) =>
  client.responses.create({ model: "scripted", input: [{ role: "user", content: parts }], ...fields });

test("input files land in the container once, and the model is told where", async () => {
  const stored = await upload(client, "stored.csv", "stored\n");
  const parts = [inlineFile("inline.csv", "inline\n"), { type: "input_file", file_id: stored.id }];
  upstream.script(shellStep("cat *inline.csv *stored.csv", "sed -i s/^/edited-/ *.csv", "ls -d $PWD/*"), {
    text: "Ok.",
  });
  const first = await ask(parts, { tools: [AUTO_SHELL] });
  const [content, , listing] = stdoutOf(first);
  expect(content).toBe("inline\nstored\n");
  for (const path of listing.trim().split("\n")) expect(promptOf(upstream.requests[0])).toContain(path);

  await client.files.delete(stored.id);
  upstream.script(shellStep("cat *inline.csv *stored.csv"), { text: "Ok." });
  const second = await ask("Again.", { tools: [AUTO_SHELL], previous_response_id: first.id });
  expect(stdoutOf(second)).toEqual(["edited-inline\nedited-stored\n"]);
});

test("file_ids are announced, and a later turn adds only the new ones", async () => {
  const [a, b] = [await upload(client, "a.txt", "a\n"), await upload(client, "b.txt", "b\n")];
  const tools = (...file_ids) => [{ type: "shell", environment: { type: "container_auto", file_ids } }];
  upstream.script(shellStep("echo more | tee -a *a.txt"), { text: "Ok." }, shellStep("cat *.txt"), { text: "Ok." });
  const first = await ask("Go.", { tools: tools(a.id) });
  const second = await ask("Go.", { tools: tools(a.id, b.id), previous_response_id: first.id });
  expect([containerOf(second), ...stdoutOf(second)]).toEqual([containerOf(first), "a\nmore\nb\n"]);
  expect(promptOf(upstream.requests[2])).toContain(`- /mnt/data/${a.id}-a.txt\n- /mnt/data/${b.id}-b.txt`);
});

test("literal can run a command on an attached file", async () => {
  const parts = [inlineFile("it's.csv", "1,2\n"), { type: "input_text", text: "cat *.csv" }];
  expect(stdoutOf(await ask(parts, { model: "literal", tools: [AUTO_SHELL] })).join("")).toBe("1,2\n");
});

test("a file that would go to a container is not counted as input tokens", async () => {
  const input = [
    {
      role: "user",
      content: [inlineFile("book.xlsx", Buffer.alloc(100_000)), inlineFile("rows.csv", "1,2\n".repeat(25_000))],
    },
  ];
  const { input_tokens } = await client.responses.inputTokens.count({ model: "scripted", input, tools: [AUTO_SHELL] });
  expect(input_tokens).toBeLessThan(1000);
});

test("with no container, text, a PDF and an image go to the model", async () => {
  const png = Buffer.from("89504e470d0a1a0a", "hex");
  upstream.script({ text: "Ok." });
  await ask([
    { type: "input_file", filename: "notes.txt", file_data: base64("naïve notes") },
    { type: "input_file", file_id: (await upload(client, "paper.pdf", "%PDF-1.7")).id },
    { type: "input_image", file_id: (await upload(client, "picture", png)).id },
  ]);
  expect(upstream.requests[0].body.messages[0].content).toMatchObject([
    { text: expect.stringContaining("naïve notes") },
    { file: { filename: "paper.pdf", file_data: `data:application/pdf;base64,${base64("%PDF-1.7")}` } },
    { image_url: { url: `data:image/png;base64,${base64(png)}` } },
  ]);
});

test("what cannot be given to the model is refused by name", async () => {
  const text = await upload(client, "words.txt");
  for (const [part, expected] of [
    [inlineFile("book.xlsx", Buffer.from([0x50, 0x4b, 0, 0xff])), refusal(400, "'book.xlsx' is neither")],
    [{ type: "input_file", file_url: "ftp://127.0.0.1/a.pdf" }, refusal(400, "'file_url'")],
    [{ type: "input_file", filename: "a.csv", file_data: "a,b\n1,2" }, refusal(400, "not base64")],
    [{ type: "input_file", file_id: "file-none" }, refusal(404, "No such File object")],
    [{ type: "input_image", file_id: text.id }, refusal(400, "'words.txt' is not a PNG")],
  ]) {
    await expect(ask([part])).rejects.toMatchObject(expected);
  }
});

const container_id = await create();
await run(
  container_id,
  "mkdir out; for n in a.csv 'my plot (1).png' out/表.txt a_b 100%.txt; do echo $n >\"$n\"; done",
);
await run(container_id, "ln -s /etc/passwd leak");

async function cited(text, id = container_id) {
  upstream.script({ text });
  const tools = [{ type: "shell", environment: { type: "container_reference", container_id: id } }];
  return citationsOf(await client.responses.stream({ model: "scripted", input: "Go.", tools }).finalResponse());
}

test.each([
  ["[x](sandbox:/mnt/data/a.csv)", "sandbox:/mnt/data/a.csv", "a.csv"],
  ["📊 [x](sandbox:/mnt/data/a.csv 'title')", "sandbox:/mnt/data/a.csv", "a.csv"],
  ["[/mnt/data/a.csv](sandbox:///mnt/data/a.csv)", "sandbox:///mnt/data/a.csv", "a.csv"],
  ["![x](sandbox:/mnt/data/my plot (1).png) (more)", "sandbox:/mnt/data/my plot (1).png", "my plot (1).png"],
  ["[x](<sandbox:/mnt/data/my plot (1).png>)", "sandbox:/mnt/data/my plot (1).png", "my plot (1).png"],
  ["[x](sandbox:/mnt/data/out/%E8%A1%A8.txt)", "sandbox:/mnt/data/out/%E8%A1%A8.txt", "out/表.txt"],
  ["[x](sandbox:/mnt/data/100%.txt)", "sandbox:/mnt/data/100%.txt", "100%.txt"],
  ["It is /mnt/data/a.csv. Yes, `/mnt/data/a.csv`.", "/mnt/data/a.csv", "a.csv"],
  ["**/mnt/data/a\\_b**", "/mnt/data/a\\_b", "a_b"],
  ["保存在/mnt/data/a.csv中。", "/mnt/data/a.csv", "a.csv"],
])("%s cites its file", async (text, span, path) => {
  const [citation, ...others] = await cited(text);
  expect(others).toEqual([]);
  expect(citation).toMatchObject({ type: "container_file_citation", container_id, filename: path.split("/").at(-1) });
  expect([...text].slice(citation.start_index, citation.end_index).join("")).toBe(span);
  const content = await bytesOf(client.containers.files.content.retrieve(citation.file_id, { container_id }));
  expect(String(content)).toBe(`${path}\n`);
});

test("only files that exist in /mnt/data are cited", async () => {
  const paths = ["none.csv", "a.csv.bak", "a.csvx", "out", "leak", "../../etc/passwd", "%00", "%E8"];
  expect(await cited(`${paths.map((path) => `sandbox:/mnt/data/${path}`).join(" ")} /x/mnt/data/a.csv`)).toEqual([]);
});

test("a file beyond the end of a full listing is still cited", async () => {
  const id = await create();
  await run(id, "mkdir -p many a/b; touch many/{1..10001} a/b/late.txt");
  expect(await cited("[x](sandbox:/mnt/data/a/b/late.txt)", id)).toMatchObject([{ filename: "late.txt" }]);
  expect((await client.containers.files.list(id)).has_more).toBe(true);
});
