import { errors } from "../protocol/errors.js";
import type { Store } from "../store/store.js";
import { ending, numbered } from "./response-events.js";
import { cutShort } from "./response-object.js";

/** Clients may have seen events that were never stored. Numbering the ending far beyond them lets it reach everyone. */
const SEQUENCE_GAP = 1_000_000;

/** Ends, as failed, the responses of a server that died. Their finished steps stay, and nothing runs again. */
export async function failAbandoned({ responses, serverId }: Store): Promise<void> {
  for (const { tenant, response } of await responses.abandoned(serverId)) {
    const last = cutShort(response.output);
    if (last) {
      response.output.splice(-1, 1, last);
      await responses.putOutput(tenant, response.id, response.output.length - 1, [last]);
    }
    const { code, message } = errors.cutOff();
    Object.assign(response, { status: "failed", error: { code, message } });

    const [newest] = await responses.events(response.id, -1, 1, "desc");
    const events = response.background ? numbered(ending(response), (newest?.sequence_number ?? 0) + SEQUENCE_GAP) : [];
    await responses.finish(tenant, response, events, []);
  }
}
