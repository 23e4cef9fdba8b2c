import type * as server from "../app/server.js";

/** The server's code takes a second to load, which a program that only connects to one should not pay. */
export const startServer: typeof server.startServer = async (settings, options) =>
  (await import("../app/server.js")).startServer(settings, options);
