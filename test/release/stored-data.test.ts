import { describe, expect, onTestFinished, test } from "vitest";
import { describeRecord } from "../../src/cli/log/transcript.js";
import { sha256 } from "../../src/util/hash.js";
import { agentSetUp } from "../cli/support.js";
import { apiAt } from "../support/api.js";
import { installation } from "../support/installation.js";
import { shellyard } from "../support/run-program.js";
import { startScriptedUpstream } from "../support/scripted-upstream.js";
import { turnLogOf } from "../support/turn-log.js";
import { releases } from "./fixtures.js";

describe.for(releases)("what $name stored", (release) => {
  const recorded = release.json("recorded.json");

  const SOURCES = {
    "a data folder": async (dataDir) => release.unpackDataFolder(dataDir),
    async "a backup"(dataDir) {
      const restoring = shellyard(["restore", "-", "--data-dir", dataDir], { input: release.unzip("backup.tar") });
      expect(await restoring).toMatchObject({ code: 0, stderr: "" });
    },
  };

  test.for(Object.keys(SOURCES))("opens whole from %s, and the work goes on", async (source) => {
    const { dataDir, start } = installation("--retention-days", "36500");
    await SOURCES[source](dataDir);
    const upstream = await startScriptedUpstream();
    onTestFinished(upstream.close);
    const { client, send, create, run } = apiAt((await start(["--upstream-url", upstream.url])).baseUrl, recorded.key);

    for (const [path, answer] of Object.entries(recorded.answers))
      expect(await (await send("GET", path)).json(), path).toMatchObject(answer);
    for (const [path, digest] of Object.entries(recorded.digests))
      expect(sha256(Buffer.from(await (await send("GET", path)).arrayBuffer())), path).toBe(digest);

    expect((await client.get("/responses?status=completed")).data.map(({ id }) => id)).toContain(recorded.responseId);

    const records = (await turnLogOf(dataDir)).filter(({ tenant }) => tenant === "team");
    expect(records).toHaveLength(recorded.turnLogLength);
    expect(records.map(describeRecord).join("\n")).toMatch(
      /user: first question.*\$ echo first-output\n {2}\| first-output/s,
    );

    const promptFor = async (request) => {
      upstream.script({ text: "ok" });
      await client.responses.create({ model: "m", ...request });
      return JSON.stringify(upstream.requests[0].body.messages);
    };
    expect(await promptFor({ previous_response_id: recorded.responseId, input: "more" })).toMatch(
      /first question.*first-output.*first answer.*more/,
    );
    expect(await promptFor({ input: [recorded.compaction] })).toMatch(/first question.*a summary/);

    const id = await create({
      snapshot_id: recorded.snapshotId,
      skills: [{ type: "skill_reference", skill_id: recorded.skillId }],
    });
    expect((await run(id, "cat kept; tail -n 1 ~/skills/*/SKILL.md")).stdout).toBe("in-snapshot\nSay hello.\n");
  });

  test("a saved agent session resumes", async () => {
    const agent = await agentSetUp();
    release.unpackDataFolder(agent.dataDir);
    agent.upstream.script({ text: "ok" });
    expect(await agent.run([...agent.scripted, "--resume", "go on"])).toMatchObject({ code: 0, stdout: "ok\n" });
    expect(agent.lastPrompt()).toMatch(/agent question.*agent answer.*go on/);
  });
});
