import { withKeys } from "../../src/app/store-tasks.js";
import { loadSettings } from "../../src/settings/load.js";
import { apiAt } from "./api.js";
import { databaseUrlOf } from "./backend.js";

/** A client of the same server with a new key. */
export async function withNewKey({ dataDir, baseUrl }, details) {
  const settings = loadSettings({ env: {}, flags: { data_dir: dataDir, database_url: databaseUrlOf(dataDir) } });
  const { id, key } = await withKeys(settings, (keys) =>
    keys.create({ tenant: "default", role: "user", settings: {}, ...details }),
  );
  return { ...apiAt(baseUrl, key), key, revoke: () => withKeys(settings, (keys) => keys.revoke(id)) };
}
