import { toFile } from "openai";
import { expect, test } from "vitest";
import { DATA_MODULES } from "../../src/commands/result-notes.js";
import { exited } from "../support/api.js";
import { bytesOf, citationsOf, promptOf } from "../support/files.js";
import { serverForFile } from "../support/server.js";

const { client, upstream, create, run } = await serverForFile({ describe_environment: true });
const image = "shellyard/data";
const id = await create({ image });

const pythonStep = (code) => ({ calls: [{ name: "python", arguments: { code } }] });
const respond = (container) =>
  client.responses.create({
    model: "m",
    input: "Chart it.",
    tools: [{ type: "code_interpreter", container }],
    include: ["code_interpreter_call.outputs"],
  });
async function outputsOf(...cells) {
  upstream.script(...cells.map(pythonStep), { text: "Done." });
  return (await respond(id)).output.slice(0, -1).map(({ outputs }) => outputs);
}

test("a spreadsheet with Japanese headers becomes a cited chart, which the model is shown", async () => {
  const write =
    "import pandas; pandas.DataFrame({'地域': ['東京', '大阪'], '売上': [3, 2]}).to_excel('a.xlsx', index=False)";
  const { stdout } = await run(id, "python - && base64 a.xlsx", { stdin: write });
  const file = await client.files.create({
    file: await toFile(Buffer.from(stdout, "base64"), "売上.xlsx"),
    purpose: "user_data",
  });

  upstream.respondWith((body) => {
    if (body.messages.some(({ role }) => role === "tool")) return { text: "[Chart](sandbox:/mnt/data/chart.png)" };
    const [path] = /\/mnt\/data\/\S+\.xlsx/.exec(promptOf({ body }));
    return pythonStep(
      `import pandas as pd\nt = pd.read_excel("${path}")\nt.plot.bar(x="地域").figure.savefig("chart.png")\nt`,
    );
  });
  const response = await respond({ type: "auto", image, file_ids: [file.id] });

  expect(promptOf(upstream.requests[0])).toMatch(/Python packages: .*pandas 3\..*python-docx/);
  // A character that no font has would bring a warning.
  const [table, plot, ...others] = response.output[0].outputs;
  expect([table.logs, others]).toEqual(["   地域  売上\n0  東京   3\n1  大阪   2", []]);
  expect(upstream.requests[1].body.messages.at(-1).content).toContainEqual({
    type: "image_url",
    image_url: { url: plot.url },
  });
  const { file_id, container_id } = citationsOf(response).find(({ filename }) => filename === "chart.png");
  const chart = await bytesOf(client.containers.files.content.retrieve(file_id, { container_id }));
  expect(chart.toString("latin1")).toMatch(/^\x89PNG.*IEND/s);
});

test.for([
  ["by default", "pass"],
  ["under a seaborn theme", "import seaborn; seaborn.set_theme()"],
  ["when the code names a font that is missing", "plt.rcParams['font.sans-serif'] = ['SimHei', 'DejaVu Sans']"],
])("Chinese, Japanese and Korean are drawn %s", async ([, setUp]) => {
  // Characters that no font has are all drawn as the same box.
  const titles = ["销", "额", "あ", "い", "한", "글"];
  const cell = `import matplotlib.pyplot as plt\n${setUp}\nfor title in ${JSON.stringify(titles)}: plt.figure(figsize=(1, 1)); plt.title(title)`;
  const [outputs] = await outputsOf(cell);
  expect(outputs.map(({ type }) => type)).toEqual(titles.map(() => "image"));
  expect(new Set(outputs.map(({ url }) => url)).size).toBe(titles.length);
});

test("it has every module for which a failure names it", async () => {
  expect(await run(id, `python -c 'import ${DATA_MODULES.join(", ")}'`)).toMatchObject({
    stderr: "",
    outcome: exited(0),
  });
});

test("Word, PowerPoint and PDF are read", async () => {
  const stdin = `
import docx, pptx, pdfplumber, pypdf, matplotlib.pyplot as plt
d = docx.Document(); d.add_paragraph("word"); d.save("a.docx")
p = pptx.Presentation(); p.slides.add_slide(p.slide_layouts[0]).shapes.title.text = "slide"; p.save("a.pptx")
plt.figure().text(0, 0.5, "page"); plt.savefig("a.pdf")
print(docx.Document("a.docx").paragraphs[0].text, pptx.Presentation("a.pptx").slides[0].shapes.title.text)
print(pypdf.PdfReader("a.pdf").pages[0].extract_text(), pdfplumber.open("a.pdf").pages[0].extract_text())`;
  expect(await run(id, "python -", { stdin })).toMatchObject({ stdout: "word slide\npage page\n", stderr: "" });
});

test("IPython's display shows pictures and text, and a wide table keeps its columns", async () => {
  const [shown, table] = await outputsOf(
    `from IPython.display import Image, Markdown, display
import PIL.Image, pandas
for name in ("a.png", "a.jpg"): PIL.Image.new("RGB", (4, 4)).save(name); display(Image(name))
display(Markdown("**bold**"), display_id=True).update(pandas.DataFrame({"a": [1]}).style)`,
    "import pandas as pd; pd.DataFrame({f'column_{n}': ['x' * 60] for n in range(30)})",
  );
  expect(shown).toMatchObject([{ logs: "**bold**\n a\n0 1\n" }, { type: "image" }, { type: "image" }]);
  expect(table[0].logs).toContain("column_15");
  expect(table[0].logs).not.toContain("...");
});

test("a library's warning, which blames the line that drew the figure, names no file", async () => {
  const [[{ logs }]] = await outputsOf("import matplotlib.pyplot as plt; plt.title('\\U000f0000');");
  expect(logs).toMatch(/^UserWarning: Glyph/);
});
