import { Command } from "commander";
import { buildImages } from "../app/engine-tasks.js";
import { loadSettingsFromFlags, withSettingFlags } from "./setting-flags.js";

export const imagesCommand = (): Command =>
  withSettingFlags(new Command("images"), [
    "image_registry",
    "image_platform",
    "build_network",
    "outbound_proxy",
    "outbound_ca",
  ])
    .argument("[image...]", "which, beside shellyard/tools", ["shellyard/base"])
    .action(async (images: string[], flags: object) => {
      for (const name of await buildImages(images, loadSettingsFromFlags(flags), console.error)) console.log(name);
    });
