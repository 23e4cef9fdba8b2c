import { constants } from "node:os";

/** As with `docker run`: Shellyard failed, and not the command. */
export const OWN_FAILURE = 125;

export const killedBy = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];
