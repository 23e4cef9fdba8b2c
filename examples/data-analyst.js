// A data analyst: uploads a spreadsheet, has a model answer a question about it, and downloads the files that it made.
//
//   OPENAI_BASE_URL=http://127.0.0.1:8787/v1 OPENAI_API_KEY=... node examples/data-analyst.js MODEL FILE QUESTION
import { createReadStream } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import OpenAI from "openai";

const [model, path, question] = process.argv.slice(2);
if (!question || !process.env.OPENAI_BASE_URL) {
  console.error("Set OPENAI_BASE_URL and OPENAI_API_KEY, and run: node examples/data-analyst.js MODEL FILE QUESTION");
  process.exit(2);
}

const client = new OpenAI();
const file = await client.files.create({ file: createReadStream(path), purpose: "user_data" });
// `image` is Shellyard's own option. This one has pandas and matplotlib.
const container = await client.containers.create({ name: "analyst", image: "shellyard/data", file_ids: [file.id] });

try {
  const stream = client.responses.stream({
    model,
    instructions: "Use pandas on the user's file. Draw a chart where one helps.",
    input: question,
    tools: [{ type: "code_interpreter", container: container.id }],
  });
  const { output, status } = await stream.finalResponse();
  const answer = output.findLast((item) => item.type === "message");
  if (!answer) throw new Error(`The model gave no answer. The response is ${status}.`);
  const [{ text, annotations }] = answer.content;
  console.log(text);

  // The model chooses the files' names, so they get a folder in which they can overwrite nothing of yours.
  await mkdir("results", { recursive: true });
  for (const { container_id, file_id, filename } of annotations) {
    const download = await client.containers.files.content.retrieve(file_id, { container_id });
    const target = join("results", basename(filename));
    await writeFile(target, download.body);
    console.log(`Saved ${target}`);
  }
} finally {
  await client.containers.delete(container.id);
  await client.files.delete(file.id);
}
