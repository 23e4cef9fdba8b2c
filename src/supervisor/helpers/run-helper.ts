/** Runs a helper command. `work` returns what to print, and the message of what it throws is all that the model needs. */
export function runHelper(name: string, work: (args: string[]) => string): void {
  try {
    console.log(work(process.argv.slice(2)));
  } catch (error) {
    console.error(`${name}: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}
