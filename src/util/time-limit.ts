import { createContext, Script } from "node:vm";
import { isObject } from "./json.js";

const CALL = new Script("work()");
let context: object | undefined;

/** Runs synchronous work, and returns nothing if it had to be stopped. Only `node:vm` can interrupt a regular expression. */
export function runWithTimeLimit<Result>(work: () => Result, timeout: number): Result | undefined {
  context ??= createContext();
  try {
    return CALL.runInContext(Object.assign(context, { work }), { timeout });
  } catch (error) {
    // The timeout's error belongs to the other context, so it is no instance of this one's `Error`.
    if (error instanceof RangeError || (isObject(error) && error.code === "ERR_SCRIPT_EXECUTION_TIMEOUT"))
      return undefined;
    throw error;
  } finally {
    Object.assign(context, { work: undefined });
  }
}
