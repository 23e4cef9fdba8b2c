import fc from "fast-check";
import { expect, test } from "vitest";
import { hostedShellTool, localShellTool } from "../../../src/agent/shell-tool.js";
import { repairCall } from "../../../src/models/repairs/damaged-calls.js";

const object = (properties, required = []) => ({ type: "object", properties, required });
const string = { type: "string" };
const TOOLS = [
  localShellTool().definition,
  {
    name: "get_weather",
    parameters: object(
      { city: string, days: { type: "integer" }, metric: { type: "boolean" }, at: object({ lat: { type: "number" } }) },
      ["city"],
    ),
  },
  { name: "exec_command", parameters: object({ cmd: string }, ["cmd"]) },
  { name: "apply_patch", parameters: object({ input: string }, ["input"]), textArgument: "input" },
  { name: "remove", parameters: object({ ids: { type: "array" }, paths: { type: "array", items: string } }) },
  { name: "mcp_notes__add" },
  { name: "mcp_notes__list" },
  { name: "mcp_mail__list" },
];
const repaired = (name, text) => repairCall({ id: "call_1", name, arguments: text }, TOOLS);

test.each([
  [String.raw`{"commands": "[\"echo a\"]"}`, ["echo a"], "argument_type"],
  [`{"commands": "['echo a', 'echo b']"}`, ["echo a", "echo b"], "argument_type"],
  [`{"commands": "echo a"}`, ["echo a"], "argument_type"],
  [`{"commands": "[ -f a ] && echo b"}`, ["[ -f a ] && echo b"], "argument_type"],
  [String.raw`{"commands": "[ \"$a\" ]"}`, ['[ "$a" ]'], "argument_type"],
  [String.raw`{"commands": "[ \"echo a\" ]"}`, ["echo a"], "argument_type"],
  [`{"commands": "[[ a = b ]] || echo a, b"}`, ["[[ a = b ]] || echo a, b"], "argument_type"],
  [`{"command": "echo [1700000000000000000]"}`, ["echo [1700000000000000000]"], "argument_name"],
  [`{"command": "echo a"}`, ["echo a"], "argument_name"],
  [`{"cmd": ["echo a", "echo b"]}`, ["echo a", "echo b"], "argument_name"],
  [`{"Commands": ["echo a"]}`, ["echo a"], "argument_name"],
  [`{"command": ["bash", "-lc", "echo a"]}`, ["echo a"], "shell_arguments"],
  [`{"commands": [{"command": "echo a"}]}`, ["echo a"], "shell_arguments"],
  [`{"commands": [["echo a", "echo b"]]}`, ["echo a", "echo b"], "shell_arguments"],
  [`{"commands": ["echo a"], "timeout_ms": 0}`, ["echo a"], "shell_arguments"],
  [String.raw`"{\"commands\": [\"echo a\"]}"`, ["echo a"], "argument_wrapping"],
  [`{"arguments": {"commands": ["echo a"]}}`, ["echo a"], "argument_wrapping"],
  [`{"name": "shell", "parameters": {"commands": ["echo a"]}}`, ["echo a"], "argument_wrapping"],
  [`[{"commands": ["echo a"]}]`, ["echo a"], "argument_wrapping"],
  [`["echo a"]`, ["echo a"], "argument_wrapping"],
  [`{'commands': ['echo "a"']}`, ['echo "a"'], "json_syntax"],
  [`{commands: ["echo a",],}`, ["echo a"], "json_syntax"],
  ['```json\n{"commands": ["echo a"]}\n```', ["echo a"], "json_syntax"],
  [`{"commands": ["echo a"]}</tool_call>`, ["echo a"], "json_syntax"],
  [`{"commands": ["echo a"]}}`, ["echo a"], "json_syntax"],
  [`{}{"commands": ["echo a"]}`, ["echo a"], "json_syntax"],
  [`{"commands": ["echo a"]}{"commands": ["echo a"]}`, ["echo a"], "json_syntax"],
  [`{"commands": ["cat <<E\na\nE"]}`, ["cat <<E\na\nE"], "json_syntax"],
  [String.raw`{"commands": ["grep 'a\.b' f"]}`, [String.raw`grep 'a\.b' f`], "json_syntax"],
])("%s means %j", (text, commands, repair) => {
  const { call, repairs } = repaired("shell", text);
  expect(JSON.parse(call.arguments)).toEqual({ commands });
  expect(repairs).toContain(repair);
});

test.each([
  ["is cut off in a command", `{"commands": ["rm -rf /mnt/data/`],
  ["is cut off after a command", `{"commands": ["cd build"`],
  ["holds two different calls", `{"commands": ["echo a"]}{"commands": ["echo b"]}`],
  ["may be one command or two", `{"command": ["rm", "a"]}`],
  ["names the command twice", `{"command": "echo a", "cmd": "echo b"}`],
  ["has quotes that are not escaped", `{"commands": ["echo "a" b"]}`],
  ["mixes escapes that JSON has and lacks", String.raw`{"commands": ["printf 'a\.\n'"]}`],
  ["holds a list that is cut off", String.raw`{"commands": "[\"echo a\", \"rm"}`],
  ["holds a list without quotes", `{"commands": "[echo a, echo b]"}`],
  ["holds no command", `{"commands": "null"}`],
  ["is prose", "list the files"],
])("a call that %s is left for the model to send again", (_name, text) => {
  expect(repaired("shell", text)).toMatchObject({ call: { arguments: text }, repairs: [] });
});

test.each([
  ["shell", `{"commands": ["ls"], "timeout_ms": "5000"}`, { commands: ["ls"], timeout_ms: 5000 }],
  ["get_weather", `{"city": "7", "days": "3", "metric": "true"}`, { city: "7", days: 3, metric: true }],
  ["get_weather", `{'city': 'Oslo', 'metric': True}`, { city: "Oslo", metric: true }],
  ["get_weather", String.raw`{"City": ["Oslo"], "at": "{\"lat\": \"1.5\"}"}`, { city: "Oslo", at: { lat: 1.5 } }],
  ["exec_command", `{"command": "ls"}`, { cmd: "ls" }],
  ["exec_command", `{"cmd": ["bash", "-lc", "ls"]}`, { cmd: "ls" }],
  ["apply_patch", "*** Begin Patch\n*** End Patch", { input: "*** Begin Patch\n*** End Patch" }],
])("the schema of %s guides the repair of %s", (name, text, expected) => {
  expect(JSON.parse(repaired(name, text).call.arguments)).toEqual(expected);
});

test.each([
  ["remove", `{"ids": [1 2 3]}`],
  ["remove", `{"ids": "[1 2 3]"}`],
  ["remove", `{"paths": "a.txt, b.txt"}`],
  ["remove", `{"paths": ""}`],
  ["remove(older_than=30)", "{}"],
])("no value is invented or lost for %s %s", (name, text) => {
  expect(repaired(name, text)).toMatchObject({ call: { name, arguments: text }, repairs: [] });
});

test("a repaired call needs no further repair", () => {
  const wrappers = [JSON.stringify, (inner) => [inner], (inner) => ["bash", "-c", inner], (command) => ({ command })];
  const isSettled = (chosen) => {
    const { call } = repaired(
      "shell",
      JSON.stringify({ commands: chosen.reduce((inner, wrap) => wrap(inner), "rm a") }),
    );
    expect(repaired("shell", call.arguments).call).toEqual(call);
  };
  fc.assert(fc.property(fc.array(fc.constantFrom(...wrappers), { maxLength: 8 }), isSettled), {
    seed: 1,
    numRuns: 500,
  });
});

const parsed = (others) =>
  hostedShellTool("cntr_1", { shellMode: "stateless" }).parse(JSON.stringify({ commands: ["make"], ...others }));

test.each([
  { args: ["-n"] },
  { stdin: "hello" },
  { env: { DRY: "1" } },
  { language: "python" },
  { Cwd: "build" },
  { working_dir: "build" },
  { dir_path: "/" },
  { path: "build" },
])("a shell call with %j, which would be ignored, goes back to the model", (others) => {
  expect(() => parsed(others)).toThrow(`There is no argument '${Object.keys(others)}'`);
});

test.each([
  { workdir: "/mnt/data/" },
  { cwd: "./" },
  { args: [], env: {} },
  { language: "bash" },
  { description: "Build" },
])("%j changes nothing in a shell call", (others) => {
  expect(parsed(others).shell).toEqual({ commands: ["make"] });
});

test("a number that JavaScript would round is never rewritten", () => {
  const text = `{"city": "Oslo", "days": "3", "id": 12345678901234567890}`;
  expect(repaired("get_weather", text).call.arguments).toBe(text);
});

test.each([
  ["functions.shell", "shell"],
  ["functions.shell:0", "shell"],
  ["Shell", "shell"],
  [" shell\n", "shell"],
  ["shellshell", "shell"],
  ["shell<|channel|>commentary", "shell"],
  ["shelljson", "shell"],
  ["default_api.getWeather", "get_weather"],
  ["add", "mcp_notes__add"],
  ["list", "list"],
  ["python", "python"],
  ["", ""],
])("the name %j means %j", (name, meant) => {
  const { call, repairs } = repaired(name, "{}");
  expect([call.name, repairs]).toEqual([meant, name === meant ? [] : ["tool_name"]]);
});

const commands = fc.array(fc.string({ unit: "binary", minLength: 1 }), { minLength: 1, maxLength: 3 });

test("sound arguments keep their bytes", () => {
  const keepsBytes = (list, indent) => {
    const text = JSON.stringify({ commands: list }, null, indent);
    expect(repaired("shell", text)).toMatchObject({ call: { arguments: text }, repairs: [] });
  };
  fc.assert(fc.property(commands, fc.nat(2), keepsBytes), { seed: 1 });
});

test("no first part of sound arguments is repaired into a call", () => {
  const staysCutOff = (list) => {
    const text = JSON.stringify({ commands: list });
    for (let length = 0; length < text.length; length++)
      expect(repaired("shell", text.slice(0, length)).repairs).toEqual([]);
  };
  fc.assert(fc.property(commands, staysCutOff), { seed: 1, numRuns: 30 });
});
