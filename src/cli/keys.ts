import { Command, InvalidArgumentError, Option } from "commander";
import { ROLES, type Role } from "../access/caller.js";
import { withKeys } from "../app/store-tasks.js";
import { localTime, printJson, printTable } from "./print.js";
import { loadSettingsFromFlags, withSettingFlags } from "./setting-flags.js";

interface CreateFlags {
  tenant: string;
  role: Role;
  set?: Record<string, string>;
  json?: boolean;
}

export function keysCommand(): Command {
  const keys = new Command("keys");
  const subcommand = (name: string, options = {}) =>
    withSettingFlags(keys.command(name, options), ["data_dir", "database_url"]);

  subcommand("create")
    .description("make a key, and show it once")
    .argument("<name>", "names the key in logs and approvals", parseName)
    .option("--tenant <name>", "keys of one tenant see the same objects", parseName, "default")
    .addOption(
      new Option("--role <role>", "an approver may also decide approvals; a monitor only reads metrics")
        .choices(ROLES)
        .default("user"),
    )
    .option("--set <name=value...>", "settings of the key's own, such as rate_limit=60", addSetting)
    .option("--json", "print the id and the key as JSON")
    .action(create);
  subcommand("list", { isDefault: true })
    .description("list the keys, without their values")
    .option("--json", "print JSON")
    .action(list);
  subcommand("revoke")
    .description("end a key at once")
    .argument("<name>", "its name or id")
    .action(async (name: string, flags: object) => {
      await withKeys(loadSettingsFromFlags(flags), (store) => store.revoke(name));
      console.log(`Revoked ${name}.`);
    });
  return keys;
}

async function create(name: string, flags: CreateFlags): Promise<void> {
  const details = { name, tenant: flags.tenant, role: flags.role, settings: flags.set ?? {} };
  const { id, key } = await withKeys(loadSettingsFromFlags(flags), (keys) => keys.create(details));
  if (flags.json) return printJson({ id, ...details, key });
  console.error(`Made the ${flags.role} key '${name}' for the tenant '${flags.tenant}'. It is shown only this once:`);
  console.log(key);
}

async function list(flags: { json?: boolean }): Promise<void> {
  const keys = await withKeys(loadSettingsFromFlags(flags), (store) => store.list());
  if (flags.json) return printJson(keys);
  if (keys.length === 0) return console.log("There is no key but the owner's. 'shellyard keys create NAME' makes one.");
  printTable(
    ["ID", "NAME", "TENANT", "ROLE", "CREATED", "STATUS", "SETTINGS"],
    keys.map(({ id, name, tenant, role, created, revoked, settings }) => [
      id,
      name,
      tenant,
      role,
      localTime(created),
      revoked ? "revoked" : "live",
      Object.entries(settings)
        .map((pair) => pair.join("="))
        .join(" "),
    ]),
  );
}

function parseName(text: string): string {
  if (/^[\p{L}\p{N}][\p{L}\p{N}_.@+-]{0,63}$/u.test(text)) return text;
  throw new InvalidArgumentError("Use up to 64 letters, digits and _.@+- and begin with a letter or digit.");
}

function addSetting(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^([^=]+)=(.+)$/s.exec(pair) ?? [];
  if (!name) throw new InvalidArgumentError("Write name=value, such as rate_limit=60, after the key's name.");
  return { ...earlier, [name.replaceAll("-", "_")]: value };
}
