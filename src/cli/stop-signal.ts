/** Resolves at Ctrl-C or SIGTERM, which from now on no longer end the program by themselves. */
export const waitForStopSignal = (): Promise<unknown> =>
  new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));
