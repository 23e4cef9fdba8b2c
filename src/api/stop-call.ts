import type { Containers } from "../containers/containers.js";
import { type Route, route } from "../http/route.js";
import { errors } from "../protocol/errors.js";
import { stoppedCall } from "../protocol/watching.js";

export const stopRoute = (containers: Containers): Route =>
  route({
    method: "post",
    path: "/containers/{container_id}/calls/{call_id}/stop",
    summary: "Stop a running call of any client or model, which is then told so",
    storesNothingNew: true,
    returns: stoppedCall,
    async handle({ caller, tenant, params: { container_id, call_id } }) {
      await containers.findRow(tenant, container_id);
      const reason = errors.conflict("command_stopped", `The key '${caller.keyName}' stopped the call.`);
      if (!containers.owned.peek(tenant, container_id)?.calls.stop(call_id, reason))
        throw errors.conflict("call_not_running", `The call '${call_id}' is not running in this container.`);
      return { id: call_id, object: "container.call" as const, stopped: true as const };
    },
  });
