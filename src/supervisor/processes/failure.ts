import type { ProcessFailure } from "../../channel/processes.js";
import { errnoError } from "../errors.js";

/** The server has the words for each. */
export const processFailure = (code: ProcessFailure): Error => errnoError(code, code);
