import { Shellyard, type ShellyardError } from "shellyard";

// @ts-expect-error A misspelt code does not compile.
export const isExpired = (error: ShellyardError) => error.code === "container_expird";

Shellyard.embedded().then(async (yard) => {
  await (await yard.create()).exec("echo required", { stdout: process.stdout });
  await yard.close();
});
