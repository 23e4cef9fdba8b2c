// Uploads a CSV, has a model analyse it in a container, and downloads the chart that its answer cites.
//
//   OPENAI_BASE_URL=http://127.0.0.1:8787/v1 OPENAI_API_KEY=... node examples/analyse-csv.js MODEL [FILE.csv]
import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename } from "node:path";
import OpenAI from "openai";

const [model, csv = new URL("sales.csv", import.meta.url)] = process.argv.slice(2);
if (!model || !process.env.OPENAI_BASE_URL || !process.env.OPENAI_API_KEY) {
  console.error("Set OPENAI_BASE_URL and OPENAI_API_KEY, then run: node examples/analyse-csv.js MODEL [FILE.csv]");
  process.exit(2);
}

const client = new OpenAI();
const file = await client.files.create({ file: createReadStream(csv), purpose: "user_data" });

const response = await client.responses
  .create({
    model,
    input: "Analyse the CSV with pandas. Tell me what stands out, save one chart as a PNG, and link to it.",
    // `image` is Shellyard's own field. This image has pandas and matplotlib, and is built on first use.
    tools: [{ type: "shell", environment: { type: "container_auto", file_ids: [file.id], image: "shellyard/full" } }],
  })
  .finally(() => client.files.delete(file.id));
console.log(response.output_text);

const charts = response.output
  .flatMap((item) => (item.type === "message" ? item.content : []))
  .flatMap((part) => part.annotations ?? [])
  .filter(({ type, filename }) => type === "container_file_citation" && filename.endsWith(".png"));

for (const { container_id, file_id, filename } of charts) {
  const download = await client.containers.files.content.retrieve(file_id, { container_id });
  await writeFile(basename(filename), download.body);
  console.log(`Saved ${basename(filename)}`);
}
await client.containers.delete(response.tools[0].environment.container_id);

if (charts.length === 0) {
  console.error("The answer cites no chart. Try again, or use a model that is better with tools.");
  process.exitCode = 1;
}
