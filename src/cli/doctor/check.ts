import { messageOf } from "../../util/errors.js";

/** How a thing stands that works, or works badly. */
export type Finding = string | { warning: string };

/** Prints how one thing stands, and resolves with whether it works. */
export async function check(name: string, probe: () => Promise<Finding>): Promise<boolean> {
  try {
    const finding = await probe();
    console.log(typeof finding === "string" ? `ok    ${name}: ${finding}` : `warn  ${name}: ${finding.warning}`);
    return true;
  } catch (error) {
    console.log(`FAIL  ${name}: ${messageOf(error)}`);
    process.exitCode = 1;
    return false;
  }
}
