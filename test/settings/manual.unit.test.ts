import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { settingsSchema } from "../../src/settings/schema.js";

/** These have no flag, and so no description in the schema. */
const FILE_ONLY = {
  upstreams: "Several model servers, routed by name: see [Upstreams](upstreams.md)",
  compaction: "Strategies and their triggers: see [Compaction](context.md#compaction)",
  policy: "Rules that allow, deny or ask: see [Approvals](../guides/approvals.md)",
};

function row([name, setting]) {
  if (!setting.description) return `| \`${name}\` | | ${FILE_ONLY[name]}. In the file only |`;
  const schema = z.toJSONSchema(setting, { io: "input", unrepresentable: "any" });
  const value = String(setting.def.defaultValue ?? "");
  const shown = name === "data_dir" ? "`~/.local/share/shellyard` on Linux " : value && `\`${value}\` `;
  const choices = schema.enum ? `: ${schema.enum.map((choice) => `\`${choice}\``).join(", ")}` : "";
  return `| \`${name}\` | ${shown}| ${setting.description.replace(/^./, (first) => first.toUpperCase())}${choices} |`;
}

// After a change to the schema, `npm run test:unit -- --update` writes the table again.
test("the manual's table of settings is generated from the schema", async () => {
  const file = resolve("docs/reference/settings.md");
  const table = ["| Setting | Default | Meaning |", "|---|---|---|", ...Object.entries(settingsSchema.shape).map(row)];
  const manual = readFileSync(file, "utf8");
  const start = manual.indexOf(table[0]);
  await expect(
    manual.slice(0, start) + table.join("\n") + manual.slice(manual.indexOf("\n\n", start)),
  ).toMatchFileSnapshot(file);
});
