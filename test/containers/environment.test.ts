import { expect, test } from "vitest";
import { AUTO_SHELL } from "../support/api.js";
import { serverForFile } from "../support/server.js";

const { client, create, run, upstream } = await serverForFile({ describe_environment: true });

test("the snapshot is of the real image and this container's limits, and no container can shape it", async () => {
  const id = await create({ memory_limit: "512m", shell_mode: "persistent" });
  const git = (await run(id, "git --version")).stdout.trim();
  await run(
    id,
    "mkdir -p ~/.local/bin; printf '#!/bin/sh\\necho forged' > ~/.local/bin/git; chmod +x ~/.local/bin/git",
  );

  expect(await client.get(`/containers/${id}/environment`)).toMatchObject({
    os: "Debian GNU/Linux 12 (bookworm)",
    shell: expect.stringMatching(/^bash 5/),
    user: "oai",
    working_directory: "/mnt/data",
    shell_mode: "persistent",
    network_policy: { type: "disabled" },
    tools: { git, python: expect.stringMatching(/^Python 3\.11/), java: null },
    limits: { memory: "512m", cpus: 1, processes: 512, disk: "4g" },
  });
});

test("the model is told, after the caller's instructions", async () => {
  upstream.script({ text: "ok" });
  await client.responses.create({ model: "m", input: "go", instructions: "Be brief.", tools: [AUTO_SHELL] });
  expect(upstream.requests[0].body.messages[0].content).toMatch(
    /^Be brief\..*Debian.*stateless.*Python 3\.11.*Not installed: java.*no network.*1g of memory/s,
  );
});
