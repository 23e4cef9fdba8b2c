import { expect, test } from "vitest";
import { AUTO_SHELL } from "../support/api.js";
import { cappedServer } from "./support.js";

/** Each starts one of the server's patterns, and then gives it megabytes to overflow on or to try again and again. */
const TEXTS = [
  ["sk-", "a"],
  ["", "eyJ-"],
  ["Bearer ", "A"],
  ["", "a://b:"],
  ["-----BEGIN PRIVATE KEY-----", "\n"],
  ["", "-----BEGIN PRIVATE KEY-----A"],
  ["data:", "a"],
  ["", "`", " `"],
  ["", " ", "```\na"],
  ["", "a."],
  ["", "語"],
  ["", "😀"],
  ["", "/mnt/data/"],
].map(([start, unit, end = ""]) => [start + unit, start + unit.repeat(9e6 / Buffer.byteLength(unit)) + end]);

test("a long text in any field gets an answer, and no internal error", { timeout: 300_000 }, async () => {
  const { send, create, upstream } = await cappedServer("--redact-output", "true", "--log-level", "silent");
  const id = await create();
  const tools = [{ type: "shell", environment: { type: "container_reference", container_id: id } }];
  const withOptions = (options) => ({
    model: "literal",
    input: "true",
    tools: [{ ...AUTO_SHELL, environment: { type: "container_auto", ...options } }],
  });

  for (const [name, text] of TEXTS) {
    upstream.respondWith(() => ({ text }));
    const requests = {
      input: ["/responses", { model: "m", input: text, tools }],
      literal: ["/responses", { model: "literal", input: text, tools }],
      file: [
        "/responses/input_tokens",
        { input: [{ role: "user", content: [{ type: "input_file", file_data: text, filename: text }] }] },
      ],
      variable: [`/containers/${id}/exec`, { commands: ["true"], env: { [text]: text } }],
      domain: ["/responses", withOptions({ network_policy: { type: "allowlist", allowed_domains: [text] } })],
      link: [
        "/responses",
        withOptions({ links: [{ name: text, container_id: id, ports: [1] }], memory_limit: text, user: text }),
      ],
      skill: [
        "/responses",
        withOptions({
          skills: [
            {
              type: "inline",
              name: text,
              description: "d",
              source: { type: "base64", media_type: "application/zip", data: text },
            },
          ],
        }),
      ],
    };
    for (const [field, [path, body]] of Object.entries(requests)) {
      const answer = await send("POST", path, body);
      expect(answer.status, `${JSON.stringify(name)} as ${field}: ${(await answer.text()).slice(0, 200)}`).not.toBe(
        500,
      );
    }
  }
});
