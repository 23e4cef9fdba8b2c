import { keyFile } from "../access/owner-key.js";
import { type Server, startServer } from "../app/server.js";
import type { Settings } from "../settings/schema.js";
import { quote } from "../util/shell-quote.js";
import { waitForStopSignal } from "./stop-signal.js";

export async function serve(settings: Settings): Promise<void> {
  const stopAsked = waitForStopSignal();
  const server = await startServer(settings);
  console.log(greeting(server, settings));

  void server.leaseLost.then((reason) => {
    console.error(`shellyard: this server has lost its lease: ${reason}. Others may hold its work now, so it stops.`);
    process.exit(1);
  });
  await stopAsked;
  await server.close();
}

function greeting({ baseUrl, apiKey }: Server, { data_dir, model = "literal" }: Settings): string {
  const file = keyFile(data_dir);
  const [keyLine, key] = {
    new: [`${apiKey.value}  (shown once, and kept in ${file})`, apiKey.value],
    file: [`in ${file}`, `$(cat ${quote(file)})`],
    setting: ["the one that you set; the snippet reads it from SHELLYARD_API_KEY", "$SHELLYARD_API_KEY"],
  }[apiKey.source];
  const input = model === "literal" ? "uname -a" : "Use the shell to find out which Linux this is.";
  const body = { model, input, tools: [{ type: "shell", environment: { type: "container_auto" } }] };

  return `Shellyard is listening.

  Base URL  ${baseUrl}
  API key   ${keyLine}

Try it:

curl ${baseUrl}/responses \\
  -H "Authorization: Bearer ${key}" \\
  -H 'Content-Type: application/json' \\
  -d ${quote(JSON.stringify(body))}
`;
}
