import fc from "fast-check";
import { expect, test } from "vitest";
import { blockedReason } from "../../src/egress/addresses.js";
import { SecretSwap } from "../../src/egress/secret-swap.js";
import { covers, matches, parseRule, parseRules, parseTarget } from "../../src/protocol/domains.js";

// Nothing here connects to anything.

test.for([
  ...["127.0.0.1", "127.9.9.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "100.100.100.200"],
  ...["169.254.169.254", "168.63.129.16", "192.0.0.192", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"],
  ...[
    "::",
    "::1",
    "fe80::1",
    "fec0::1",
    "fd00:ec2::254",
    "ff02::1",
    "::ffff:127.0.0.1",
    "::ffff:a9fe:a9fe",
    "::7f00:1",
  ],
  ...["64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1", "nonsense"],
])("%s is not a public address", (address) => {
  expect(blockedReason(address, [])).toEqual(expect.any(String));
});

test.for(["93.184.216.34", "2606:4700::1111"])("%s is public, unless it is the server's own", (address) => {
  expect(blockedReason(address, ["::1"])).toBeUndefined();
  expect(blockedReason(address, [address])).toContain("own");
});

test.for([
  ["example.com", "EXAMPLE.com.:443", true],
  ["example.com", "example.com:80", true],
  ["example.com", "example.com:22", false],
  ["example.com:22", "example.com:443", false],
  ["example.com", "a.example.com:443", false],
  ["*.example.com", "a.b.example.com:443", true],
  ["*.example.com", "example.com:443", false],
  ["*.example.com", "badexample.com:443", false],
  ["bücher.example", "xn--bcher-kva.example:443", true],
  ["[2606:4700:0::1]", "[2606:4700::1]:443", true],
])("the rule %s on %s: %s", ([rule, authority, allowed]) => {
  expect(matches(parseRule(rule), parseTarget(authority))).toBe(allowed);
});

test.for([
  "[a.com]:1",
  "b.com\0.a.com:1",
  "a.com..:1",
  "a.com@b.com:1",
  "a.com%2e:1",
  "a.com :1",
  "a.com:01",
  "a.com:65536",
  "a.com:1\n",
  "0x7f.1:1",
  "2130706433:1",
  "127.1:1",
  "017.0.0.1:1",
  "\u212a.com:1",
  "",
])("%j is no target", (authority) => {
  expect(parseTarget(authority, 80)).toBeUndefined();
});

test("a request can only narrow what the operator allows", () => {
  const operator = parseRules(["*.a.com", "b.com", "c.com:443"]);
  const within = (domain) => covers(operator, parseRule(domain));
  expect(["x.a.com", "*.a.com", "*.x.a.com", "b.com:443"].filter(within)).toHaveLength(4);
  expect(["a.com", "*.com", "*.b.com", "b.com:22", "c.com"].filter(within)).toEqual([]);
});

test("a secret is scrubbed from a stream however that is cut", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.constantFrom("sesesecret", "se", "sec", "ret", " ")),
      fc.integer({ min: 1, max: 12 }),
      async (pieces, size) => {
        const text = pieces.join("");
        const scrubber = new SecretSwap([{ name: "S", value: "sesesecret", placeholder: "P" }]).scrubber();
        for (let at = 0; at < text.length; at += size) scrubber.write(text.slice(at, at + size));
        expect((await scrubber.end().toArray()).join("")).toBe(text.replaceAll("sesesecret", "P"));
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});
