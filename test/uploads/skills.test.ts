import OpenAI7 from "openai-7";
import { expect, test } from "vitest";
import { API_KEY, collect, containerOf, stdoutOf } from "../support/api.js";
import {
  blobsIn,
  bytesOf,
  editRecords,
  fileOf,
  manifest,
  patched,
  promptOf,
  refusal,
  unzip,
  zipOf,
} from "../support/files.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const { client, baseUrl, dataDir, upstream, create, run } = await serverForFile();

const SCRIPT = "#!/bin/sh\necho hello\n";
const LINK = 0o120777;
const DEMO = { "demo/SKILL.md": manifest(), "demo/bin/hello.sh": [SCRIPT, 0o100755], "demo/notes é.txt": "notes" };
const CLEAN = { ...DEMO, "demo/bin/hello.sh": SCRIPT };

const fromZip = async (zip) => client.skills.create({ files: await fileOf("skill.zip", await zip) });
const addVersion = async (id, description, fields = {}) =>
  client.skills.versions.create(id, { files: [await fileOf("SKILL.md", manifest("demo", description))], ...fields });
const contentOf = async (id) => unzip(await bytesOf(client.skills.content.retrieve(id)));
const reference = (skill, version?) => ({ type: "skill_reference", skill_id: skill.id, version });
const inline = (zip, name = "inline") => ({
  type: "inline",
  name,
  description: "Given inline.",
  source: { type: "base64", media_type: "application/zip", data: zip.toString("base64") },
});

test("a zip and a multi-part upload make the same skill", async () => {
  const files = Object.entries(CLEAN).map(([path, content]) => new File([content], path));
  const fromParts = await new OpenAI7({ baseURL: baseUrl, apiKey: API_KEY }).skills.create({ files });
  for (const skill of [await fromZip(zipOf(DEMO)), fromParts]) {
    expect(skill).toMatchObject({
      name: "demo",
      description: "Says hello.",
      default_version: "1",
      latest_version: "1",
    });
    expect(await contentOf(skill.id)).toEqual(CLEAN);
    expect(await collect(client.skills.list({ limit: 1 }))).toContainEqual(skill);
  }
});

test("versions follow OpenAI's rules", async () => {
  const { id } = await fromZip(zipOf(DEMO));
  const where = { skill_id: id };
  const second = await addVersion(id, "Second.");
  expect(second).toMatchObject({ object: "skill.version", skill_id: id, version: "2" });
  expect(await client.skills.retrieve(id)).toMatchObject({ default_version: "1", latest_version: "2" });
  expect(await client.skills.versions.retrieve("2", where)).toEqual(second);
  expect(await unzip(await bytesOf(client.skills.versions.content.retrieve("2", where)))).toEqual({
    "demo/SKILL.md": manifest("demo", "Second."),
  });

  await expect(client.skills.versions.delete("1", where)).rejects.toMatchObject(refusal(400, "default version"));
  expect(await client.skills.versions.delete("2", where)).toMatchObject({ version: "2", deleted: true });
  const third = await addVersion(id, "Third.", { default: true });
  expect(await client.skills.retrieve(id)).toMatchObject({ default_version: "3", description: "Third." });
  expect((await collect(client.skills.versions.list(id, { limit: 1 }))).map(({ version }) => version)).toEqual([
    "3",
    "1",
  ]);

  await expect(client.skills.update(id, { default_version: "2" })).rejects.toMatchObject(refusal(404, "Version '2'"));
  expect(await client.skills.update(id, { default_version: "1" })).toMatchObject({ description: "Says hello." });
  for (const version of ["3", "1"]) await client.skills.versions.delete(version, where);
  await expect(client.skills.retrieve(id)).rejects.toMatchObject({ status: 404 });
  expect(blobsIn(dataDir)).not.toContain(third.id);
});

test("versions added at once get numbers of their own, and go with their skill", async () => {
  const before = blobsIn(dataDir);
  const { id } = await fromZip(zipOf(DEMO));
  const added = await Promise.all(["a", "b", "c"].map((text) => addVersion(id, text)));
  expect(added.map(({ version }) => version).sort()).toEqual(["2", "3", "4"]);
  expect(await client.skills.delete(id)).toEqual({ id, object: "skill.deleted", deleted: true });
  expect(blobsIn(dataDir)).toEqual(before);
});

const withManifest = (content) => zipOf({ ...DEMO, "demo/SKILL.md": content });
const windowsZip = async () =>
  editRecords(patched(patched(await zipOf(DEMO), "bin/", "bin\\"), "demo/", "demo\\"), (record) =>
    record.writeUInt32LE(0x20, 38),
  );
const macZip = async () => {
  const clutter = { "__MACOSX/demo/._SKILL.md": "x", "demo/.DS_Store": "x", ".DS_Store": "x" };
  const decomposed = Object.entries({ ...clutter, ...DEMO }).map(([path, entry]) => [path.normalize("NFD"), entry]);
  return editRecords(await zipOf(Object.fromEntries(decomposed)), (record) => record.writeUInt16LE(0, 8));
};

test.each([
  ["CRLF and a BOM", () => withManifest(`\ufeff${manifest().replaceAll("\n", "\r\n")}`)],
  ["a zip from Windows", windowsZip],
  ["a zip from macOS", macZip],
  [
    "no top folder",
    () => zipOf(Object.fromEntries(Object.entries(DEMO).map(([path, entry]) => [path.slice(5), entry]))),
  ],
  ["a lower-case skill.md", async () => patched(await zipOf(DEMO), "SKILL", "skill")],
])("a skill with %s loads like a clean one", async (_, makeZip) => {
  expect(await contentOf((await fromZip(makeZip())).id)).toEqual(CLEAN);
});

test("no-break spaces in the front matter count as spaces", async () => {
  const skill = await fromZip(withManifest(manifest().replaceAll(" ", "\u00a0")));
  expect(skill).toMatchObject({ name: "demo", description: "Says hello." });
});

const plus = (entries) => zipOf({ ...DEMO, ...entries });
const many = (count, content) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`demo/${n}`, content]));
const understated = async () =>
  editRecords(await plus({ "demo/bomb": Buffer.alloc(5 << 20) }), (record) => {
    if (record.readUInt32LE(24) === 5 << 20) record.writeUInt32LE(10, 24);
  });

test.each([
  ["leads out", async () => patched(await plus({ "demo/xx/xx/evil": "x" }), "xx/", "../")],
  ["leads out", async () => patched(await plus({ "xetc/evil": "x" }), "xetc", "/etc")],
  ["the link 'demo/out'", () => plus({ "demo/out": ["../../secret", LINK] })],
  ["the link 'demo/out'", () => plus({ "demo/out": ["/etc/passwd", LINK] })],
  ["unpacks to more than 25m", () => plus({ "demo/bomb": Buffer.alloc(26 << 20) })],
  ["unpack to more than 200m", () => plus(many(9, Buffer.alloc(24 << 20)))],
  ["too many bytes", understated],
  ["more than 500 files", () => plus(many(500, "x"))],
  ["used twice", () => plus({ "demo/bin": "a file and a folder" })],
  ["outside the skill's one top folder", () => plus({ "other/file": "x" })],
  ["one skill at a time", () => plus({ "demo/more/SKILL.md": manifest() })],
  ["no SKILL.md", () => zipOf({ "demo/README.md": "x" })],
  ["must start with front matter", () => withManifest("# Demo\n")],
  ["a 'name' of at most 64", () => withManifest(manifest("My Skill"))],
  ["a 'description'", () => withManifest(manifest("demo", ""))],
  ["Quote any value", () => withManifest(manifest("demo", "Use when: asked"))],
  ["Save it as UTF-8", () => withManifest(Buffer.from(manifest(), "utf16le"))],
  ["the zip cannot be read", () => "not a zip"],
])("a bad skill is refused, and leaves nothing: %s", async (message, makeZip) => {
  const before = blobsIn(dataDir);
  await expect(fromZip(makeZip())).rejects.toMatchObject(refusal(400, message));
  expect(blobsIn(dataDir)).toEqual(before);
});

test("skills are mounted as the user's, with their executable bits", async () => {
  const linked = await fromZip(plus({ "demo/hi": ["bin/hello.sh", LINK] }));
  const id = await create({ skills: [reference(linked), inline(await windowsZip(), "../from windows")] });
  expect((await run(id, "ls ~/skills")).stdout).toMatch(/^-from-windows-[0-9a-f]{32}\ndemo-[0-9a-f]{32}\n$/);
  const script = "cd ~/skills; ./demo-*/hi; ./-from*/bin/hello.sh; stat -c '%U %a' demo-*/'notes é.txt'";
  expect((await run(id, script)).stdout).toBe("hello\nhello\noai 644\n");
});

test("the model is told of skills, and a later turn adds only what is missing", async () => {
  const skill = await fromZip(zipOf(DEMO));
  const turn = (skills, command, previous_response_id?) => {
    upstream.script(shellStep(command), { text: "Done." });
    const tools = [{ type: "shell", environment: { type: "container_auto", skills } }];
    return client.responses.create({ model: "scripted", input: "Go.", tools, previous_response_id });
  };
  const first = await turn([reference(skill)], "cd ~/skills/demo-*; echo edited >SKILL.md; pwd");
  expect(promptOf(upstream.requests[0])).toContain(`demo: Says hello. (folder: ${stdoutOf(first)[0].trim()})`);

  const second = await turn(
    [reference(skill, 1), inline(await zipOf(DEMO))],
    "head -qn1 ~/skills/*/SKILL.md",
    first.id,
  );
  expect([containerOf(second), ...stdoutOf(second)]).toEqual([containerOf(first), "edited\n---\n"]);

  await addVersion(skill.id, "Newer.");
  await turn([reference(skill, "latest")], "true", second.id);
  expect(promptOf(upstream.requests[0]).match(/^- \w+: [^(\n]+(?=\(folder)/gm)).toEqual([
    "- inline: Given inline. ",
    "- demo: Newer. ",
  ]);
});

test("no container is made for files or skills that cannot be had", async () => {
  const before = (await client.containers.list()).data.length;
  for (const [options, expected] of [
    [{ file_ids: ["file-none"] }, refusal(404, "No such File object")],
    [{ skills: [reference({ id: "openai-spreadsheets" })] }, refusal(404, "curated")],
    [{ skills: [inline(Buffer.from("not a zip"), "broken")] }, refusal(400, "inline skill 'broken'")],
  ]) {
    await expect(create(options)).rejects.toMatchObject(expected);
    const tools = [{ type: "shell", environment: { type: "container_auto", ...options } }];
    await expect(client.responses.create({ model: "literal", input: "true", tools })).rejects.toMatchObject(expected);
  }
  expect((await client.containers.list()).data).toHaveLength(before);
});
