import { readTurnLog } from "../../src/turn-log/reader.js";
import { collect } from "./api.js";

export const turnLogOf = async (dataDir, session?) =>
  (await collect(readTurnLog(dataDir)))
    .map(({ record }) => record)
    .filter((record) => !session || record.session === session);
