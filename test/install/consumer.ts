import { loadSettings, Shellyard, startServer } from "shellyard";

await using yard = await Shellyard.embedded();
{
  await using box = await yard.create();
  const { exitCode, stdout }: { exitCode: number; stdout: string } = await box.exec("tr a-z A-Z", { stdin: "typed" });
  console.log(exitCode, stdout, typeof startServer, typeof loadSettings);

  // @ts-expect-error This fails to compile if the package's types are missing or loose.
  box.noSuchMethod?.();
}
