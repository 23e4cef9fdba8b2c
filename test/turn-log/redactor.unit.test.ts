import { generateKeyPairSync } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Redactor } from "../../src/turn-log/redactor.js";

const { redact, redactCommand } = new Redactor(["operator-secret"]);
const HEADER = "-----BEGIN PRIVATE KEY-----";
const FOOTER = "-----END PRIVATE KEY-----";
const KEY_LINE = "MC4CAQAwBQYDK2VwBCIEIG5vdCBhIHJlYWwga2V5LCBvbmx5IGEgdGVzdCBsaW5l";

test.for([
  [`KEY=sk-proj-${"a1".repeat(20)} x`, "KEY=[redacted] x"],
  [`ghp_${"A".repeat(36)}\n`, "[redacted]\n"],
  [`AKIA${"B".repeat(16)}`, "[redacted]"],
  [`-H "Authorization: Bearer ${"c".repeat(30)}"`, '-H "Authorization: Bearer [redacted]"'],
  [`token: Bearer ${"c3".repeat(15)};id`, "token: Bearer [redacted];id"],
  ["postgres://app:hunter2@db/x", "postgres://app:[redacted]@db/x"],
  ["echo operator-secret!", "echo [redacted]!"],
  [`${HEADER}\n${KEY_LINE}\nBB==\n${FOOTER}\ntouch x`, `${HEADER}\n[redacted]\n${FOOTER}\ntouch x`],
  [`# ${HEADER}\n${KEY_LINE}\nRscript x`, `# ${HEADER}\n[redacted]\nRscript x`],
])("%j is redacted to %j", ([text, masked]) => {
  expect([redact(text), redactCommand(text)]).toEqual([masked, masked]);
});

test.for([
  `# ${HEADER}\ntouch x`,
  `# ${HEADER}\nreboot\n${FOOTER}`,
  `# ${HEADER}\n${"/".repeat(60)}sbin/reboot`,
  `# ${HEADER}\n/mnt/data/A${"a".repeat(40)}`,
  `# ${HEADER}\n/mnt/data/Tool Argument\n${FOOTER}`,
  "echo a://b:;reboot;@",
  "echo a://b:`reboot`@",
  "A=Bearer /usr/local/bin/Program2",
  "the bearer responsibilities",
  "task-list-of-many-long-words-here http://a:80/b@c https://x:$TOKEN@d",
])("the command %j is kept whole", (command) => {
  expect(redactCommand(command)).toBe(command);
});

test("a password with shell syntax is masked whole in output, and up to that syntax in a command", () => {
  const text = "pg://app:one&two@db";
  expect([redact(text), redactCommand(text)]).toEqual(["pg://app:[redacted]@db", "pg://app:[redacted]&two@db"]);
});

const pem = (type, options, encoding) =>
  generateKeyPairSync(type, options).privateKey.export({ format: "pem", ...encoding });

test.for([
  ["RSA", pem("rsa", { modulusLength: 1024 }, { type: "pkcs8" })],
  ["encrypted RSA", pem("rsa", { modulusLength: 1024 }, { type: "pkcs1", cipher: "aes-128-cbc", passphrase: "x" })],
  ["EC", pem("ec", { namedCurve: "P-256" }, { type: "sec1" })],
  ["Ed25519", pem("ed25519", {}, { type: "pkcs8" })],
])("no line of a real %s key is kept, however it is printed", ([, key]) => {
  const lines = key.split("\n").filter((line) => /^[\w+/=]{12,}$/.test(line));
  const cutOff = key.slice(0, key.indexOf(lines[0]) + lines[0].length);
  const forms = [
    key,
    key.replaceAll("\n", "\r\n"),
    key.replaceAll("\n", "\n    "),
    key.replaceAll("\n", " "),
    JSON.stringify(key),
    cutOff,
    key.replace(/^(?=.)/gm, "    12\t"),
    key.replace(/^(?=.)/gm, "+"),
    key.replace(/^(?=.)/gm, "keys/server.pem:7:"),
  ];
  for (const form of forms) {
    const masked = redact(`before ${form}\nafter`);
    expect(lines.filter((line) => masked.includes(line))).toEqual([]);
    expect(masked).toMatch(/^before .*\[redacted\].*\nafter$/s);
  }
});

test("a key that is cut off in a line is masked to its end", () => {
  expect(redact(`${HEADER}\n${KEY_LINE}\n${KEY_LINE.slice(0, 12)}\nDone`)).toBe(`${HEADER}\n[redacted]\nDone`);
});

test("a command on a line of its own is kept, whatever secrets and parts of secrets are around it", () => {
  const noise = fc
    .array(
      fc.constantFrom(
        HEADER,
        FOOTER,
        KEY_LINE,
        "AA==",
        "Bearer",
        "Authorization: Bearer",
        `sk-${"a".repeat(30)}`,
        "x://y:",
        "@",
        " ",
        "\n",
        "#",
      ),
      { maxLength: 8 },
    )
    .map((pieces) => pieces.join(""));
  const command = fc.stringMatching(/^[a-z/]{0,40}[A-Z]?[a-z]{1,30}( [A-Z]?[a-z0-9/.]{1,40}){0,3}$/);
  fc.assert(
    fc.property(noise, command, noise, (before, line, after) => {
      expect(redactCommand(`${before}\n${line}\n${after}`)).toContain(`\n${line}\n`);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test.for(["sk-", "Bearer ", `${HEADER}\n`])("%j and a word of 9 MB is masked", (start) => {
  expect(redact(start + "A".repeat(9 << 20)).length).toBeLessThan(100);
});

test("a tenant's secret is masked for that tenant alone, until it is forgotten", () => {
  const redactor = new Redactor();
  const forget = redactor.learn("a", ["plain words"]);
  expect(["a", "b", undefined].map((tenant) => redactor.redact("plain words", tenant))).toEqual([
    "[redacted]",
    "plain words",
    "plain words",
  ]);
  forget();
  expect(redactor.redact("plain words", "a")).toBe("plain words");
});
