import { execSync } from "node:child_process";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { posix } from "node:path";

const ALL = "dist/all-types";

/** Writes the declarations that the library's types lead to. Fails if one needs a package that users do not install. */
export function writeTypes(outdirs) {
  const flags = "--noEmit false --noCheck --declaration --emitDeclarationOnly --stripInternal";
  execSync(`npx tsc ${flags} --outDir ${ALL}`, { stdio: "inherit" });
  const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

  const files = new Set(["client/index.d.ts"]);
  for (const file of files) {
    for (const outdir of outdirs) cpSync(`${ALL}/${file}`, `${outdir}/${file}`);
    for (const [, name] of readFileSync(`${ALL}/${file}`, "utf8").matchAll(/(?:from |import\(|^import )"(.+?)"/gm)) {
      if (name.startsWith(".")) files.add(posix.join(file, "..", name).replace(/\.js$/, ".d.ts"));
      else if (!name.startsWith("node:") && !(name.split("/")[0] in dependencies))
        throw new Error(`The library's types lead to ${file}, which needs '${name}'. Keep that type out of them.`);
    }
  }
  rmSync(ALL, { recursive: true });
}
