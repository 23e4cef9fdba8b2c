import type { ProcessFailure } from "../../channel/processes.js";
import { errnoError } from "../errors.js";

/** The server turns each code into a message, in `commands/processes/sandbox-calls.ts`. */
export const processFailure = (code: ProcessFailure): Error => errnoError(code, code);
