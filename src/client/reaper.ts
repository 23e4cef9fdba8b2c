// Runs as a process of its own, after one with an embedded server has ended without closing it.
import { removeInstallation } from "../app/engine-tasks.js";

const [dataDir] = process.argv.slice(2);
if (dataDir) await removeInstallation(dataDir);
