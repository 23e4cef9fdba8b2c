// A coding agent: has a model work on a copy of a folder, and prints its changes as a patch for `git apply`.
//
//   OPENAI_BASE_URL=http://127.0.0.1:8787/v1 OPENAI_API_KEY=... node examples/coding-agent.js MODEL FOLDER TASK > changes.patch
import OpenAI from "openai";
import { Shellyard } from "shellyard";

const [model, folder, task] = process.argv.slice(2);
if (!task || !process.env.OPENAI_BASE_URL) {
  console.error("Set OPENAI_BASE_URL and OPENAI_API_KEY, and run: node examples/coding-agent.js MODEL FOLDER TASK");
  process.exit(2);
}

const client = new OpenAI();
const yard = Shellyard.connect({ baseUrl: client.baseURL, apiKey: client.apiKey });

try {
  const box = await yard.create({ allow: ["npm", "pypi"] });
  await box.copyIn(folder, ".", { gitignore: true });
  // The patch is made against this tag, so the model is free to commit.
  await box.exec("git init -q && git add -A && git commit -q --allow-empty -m Start && git tag start");

  const stream = client.responses.stream({
    model,
    instructions: "The project is in /mnt/data. Edit it with apply_patch, and run its tests before you answer.",
    input: task,
    tools: [{ type: "shell", environment: { type: "container_reference", container_id: box.id } }],
  });
  stream.on("response.output_item.done", ({ item }) => {
    if (item.type === "shell_call") for (const command of item.action.commands) console.error(`$ ${command}`);
  });
  stream.on("response.output_text.done", ({ text }) => console.error(text));
  const { status, error, incomplete_details } = await stream.finalResponse();
  if (status !== "completed")
    throw new Error(`The model did not finish: ${error?.message ?? incomplete_details?.reason}`);

  const diff = "git add -A && git diff --cached --binary start";
  process.exitCode = (await box.exec(diff, { stdout: process.stdout, stderr: process.stderr })).exitCode;
} finally {
  await yard.close();
}
