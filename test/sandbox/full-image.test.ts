import { expect, test } from "vitest";
import { allowlist, reaching, says, site } from "../security/sites.js";
import { exited } from "../support/api.js";
import { serverForFile } from "../support/server.js";

const [secure, plain] = [
  await site("secure.test", says("secure")),
  await site("plain.test", says("plain"), { tls: false }),
];
const { create, run } = await serverForFile(reaching(secure, plain));
const id = await create({ image: "shellyard/full" });

test.each([
  ["Python", "python -", "import pandas; print(pandas.Series([40, 2]).sum())"],
  ["Node", "node", "console.log(6 * 7)"],
  [
    "Java",
    "cat >A.java; javac A.java && java A",
    "class A { public static void main(String[] a) { System.out.println(6 * 7); } }",
  ],
  ["PHP", "php", '<?php echo 6 * 7, "\\n";'],
  ["Ruby", "ruby", "puts 6 * 7"],
  ["Go", "cat >a.go; go run a.go", 'package main\nimport "fmt"\nfunc main() { fmt.Println(6 * 7) }'],
  ["C", "cat >c.c; make -s c && ./c", '#include <stdio.h>\nint main() { printf("%d\\n", 6 * 7); }'],
  ["C++", "g++ -x c++ -o cpp - && ./cpp", '#include <iostream>\nint main() { std::cout << 6 * 7 << "\\n"; }'],
])("%s runs", async (_, command, stdin) => {
  expect(await run(id, command, { stdin })).toMatchObject({ stdout: "42\n", stderr: "", outcome: exited(0) });
});

test("Java reaches allowed hosts through the proxy, and trusts the company's certificates", async () => {
  const stdin = `class A { public static void main(String[] urls) throws Exception {
    for (String url : urls) new java.net.URL(url).openStream().transferTo(System.out);
  } }`;
  const online = await create({ image: "shellyard/full", ...allowlist([secure, plain]) });
  const result = await run(online, `cat >A.java; java A.java ${secure.url} ${plain.url}`, { stdin });
  expect(result).toMatchObject({ stdout: "secureplain", outcome: exited(0) });
});
