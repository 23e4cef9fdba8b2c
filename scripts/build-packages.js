// Prints those of the development packages that the build needs, as JSON. The others are only for tests.
import { readdirSync, readFileSync } from "node:fs";

const TOOLS = ["typescript", "esbuild", "@types/node"];

const source = readdirSync("src", { recursive: true })
  .filter((path) => /\.(tsx?|css)$/.test(path))
  .map((path) => readFileSync(`src/${path}`, "utf8"))
  .join("");
const isImported = (name) => new RegExp(`(from |import[ (])"${name.replace("@types/", "")}["/]`).test(source);

const { devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
console.log(JSON.stringify(devDependencies, [...TOOLS, ...Object.keys(devDependencies).filter(isImported)]));
