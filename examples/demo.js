// Starts Shellyard, and drives it with the official OpenAI SDK.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import OpenAI from "openai";
import { loadSettings, startServer } from "../dist/client/index.js";

const COMMANDS = [
  "head -n 1 /etc/os-release; whoami; pwd",
  "python -c 'print(6 * 7)' | tee answer.txt",
  "cat missing.txt",
];

async function converse(client, model) {
  const input =
    model === "literal"
      ? COMMANDS.map((command) => `\`\`\`\n${command}\n\`\`\``).join("\n")
      : "Use the shell: find out which Linux this is, work out 6 * 7 with Python, and try to read missing.txt.";

  const stream = await client.responses.create({
    model,
    input,
    tools: [{ type: "shell", environment: { type: "container_auto" } }],
    tool_choice: "required",
    stream: true,
  });

  let commands = [];
  for await (const { type, item } of stream) {
    if (type !== "response.output_item.done") continue;
    if (item.type === "shell_call") commands = item.action.commands;
    if (item.type === "shell_call_output")
      for (const [index, output] of item.output.entries()) show(commands[index], output);
    if (item.type === "message") console.log(`\nThe model's answer:\n${item.content[0].text}`);
  }
}

function show(command, { stdout, stderr, outcome }) {
  const labelled = (label, text) => text.replace(/^.*\n|^.+$/gm, (line) => `  ${label} | ${line.trimEnd()}\n`);
  const ending = outcome.type === "exit" ? `exit code ${outcome.exit_code}` : "timed out";
  console.log(`\n$ ${command}\n${labelled("stdout", stdout)}${labelled("stderr", stderr)}  ${ending}`);
}

const data_dir = mkdtempSync(join(tmpdir(), "shellyard-demo-"));
const settings = loadSettings({ flags: { data_dir, host: "127.0.0.1", port: 0, pool_size: 0, log_level: "silent" } });
const server = await startServer(settings, { ephemeral: true, onProgress: console.log });
const client = new OpenAI({ baseURL: server.baseUrl, apiKey: server.apiKey.value });

try {
  await server.runtime.prepare(settings.image);
  console.log(
    settings.model
      ? `Model: ${settings.model}`
      : "Model: literal, which is built in and runs its input as commands.\n" +
          "For a language model, set SHELLYARD_UPSTREAM_URL and SHELLYARD_MODEL.",
  );
  await converse(client, settings.model ?? "literal");
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await server.close();
  rmSync(data_dir, { recursive: true });
}
