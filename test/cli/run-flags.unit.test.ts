import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { readEnvFile } from "../../src/cli/run/env-file.js";
import { parseService } from "../../src/cli/run/service-flag.js";
import { folderWith } from "../support/folder.js";

const read = (content) => Object.fromEntries(readEnvFile(join(folderWith({ env: content }), "env")));

const ENV_FILE = `PLAIN=a=b#c $HOME # a comment

# Another comment
export SPACED = é 
my.name="two\\n\\"lines\\" # kept"  # dropped
SINGLE='C:\\new'
WINDOWS="C:\\new"
KEY="first
second"
EMPTY=
PASSED
UNSET`;

test.for([
  ["LF", ENV_FILE],
  ["a BOM and CRLF", `\uFEFF${ENV_FILE.replaceAll("\n", "\r\n")}\r\n`],
  ["CR", ENV_FILE.replaceAll("\n", "\r")],
])("an env file is read with %s", ([, text]) => {
  vi.stubEnv("PASSED", "on");
  expect(read(text)).toEqual({
    PLAIN: "a=b#c $HOME",
    SPACED: "é",
    "my.name": 'two\n"lines" # kept',
    SINGLE: "C:\\new",
    WINDOWS: "C:\\new",
    KEY: "first\nsecond",
    EMPTY: "",
    PASSED: "on",
  });
});

test.for([
  ["A=1\nB: 2", "Line 2 is not NAME=VALUE"],
  ['A=1\n\nB="open', "Line 3 has a quote that is not closed"],
  ['A="x"y', "Line 1 has text after its closing quote"],
  [Buffer.from("\uFEFFA=1", "utf16le"), "not UTF-8"],
  [Buffer.from("A=1", "utf16le"), "not UTF-8"],
  [Buffer.from("A=\xe9", "latin1"), "not UTF-8"],
])("a malformed env file is refused: %$", ([content, message]) => {
  expect(() => read(content)).toThrow(message);
});

test("a service's parts are told from its values, and a stray key is warned of", () => {
  const said = vi.spyOn(console, "error").mockImplementation(() => {});
  const parts = "port=5433:5432,env=discovery.type=x,file=./a b.sql:/init/a.sql:600,link=cache,log=up, at last,times=2";
  expect(parseService(`db=pg:16,${parts}`)).toMatchObject({
    ports: [{ port: 5433, targetPort: 5432 }],
    env: { "discovery.type": "x" },
    files: [{ source: "./a b.sql", target: "/init/a.sql", mode: 0o600 }],
    links: ["cache"],
    waitFor: { port: [5432], log: { text: "up, at last", times: 2 } },
  });
  expect(said).not.toHaveBeenCalled();
  expect(parseService("db=pg,port=1,env=OPTS=-Xlog:gc,file=gc.log").env).toEqual({ OPTS: "-Xlog:gc,file=gc.log" });
  expect(said.mock.calls).toEqual([[expect.stringContaining("',file=' begins no part")]]);
});
