import { messageOf } from "../util/errors.js";

/** Prints how one thing stands, and resolves with whether it works. */
export async function check(name: string, probe: () => Promise<string>): Promise<boolean> {
  try {
    console.log(`ok    ${name}: ${await probe()}`);
    return true;
  } catch (error) {
    console.log(`FAIL  ${name}: ${messageOf(error)}`);
    process.exitCode = 1;
    return false;
  }
}
