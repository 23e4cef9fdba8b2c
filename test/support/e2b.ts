import { API_KEY } from "./api.js";

/** The options that point E2B's SDK at a server, as its three variables would. The domain keeps a mistake on this machine. */
export function e2bAt({ baseUrl }, apiKey = API_KEY) {
  const url = baseUrl.replace(/\/v1$/, "/e2b");
  return { apiUrl: url, sandboxUrl: url, apiKey, domain: "localhost" };
}

export const containerIdOf = ({ sandboxId }) => `cntr_${sandboxId}`;

/** What a command prints. */
export const printed = async (sandbox, command, options?) => (await sandbox.commands.run(command, options)).stdout;
