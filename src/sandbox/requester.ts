import type { Readable } from "node:stream";
import type * as z from "zod";
import { errors } from "../protocol/errors.js";
import { forwardAbort } from "../util/signals.js";
import type { Channel, ChannelRequest } from "./channel.js";
import { ChannelLost } from "./channel-errors.js";
import type { ReconnectingChannel } from "./reconnecting-channel.js";
import { readJson } from "./replies.js";

export const QUICK_REPLY_MS = 60_000;
const MAX_ATTEMPTS = 5;

/** Sends requests to one supervisor, and sends them again if the channel is lost and that is safe. */
export class Requester {
  lastContactAt = 0;
  /** Whether a caller may have run or written anything in the sandbox. */
  isUsed = false;

  constructor(private readonly channel: ReconnectingChannel) {}

  /** For a request whose answer is quick, and is JSON. */
  ask<Reply>(
    request: ChannelRequest,
    schema: z.ZodType<Reply>,
    { maxBytes, attempts }: { maxBytes?: number; attempts?: number } = {},
  ): Promise<Reply> {
    return this.retrying(async (channel) => {
      const asking = new AbortController();
      const giveUp = () => asking.abort(errors.sandboxFailed("it did not answer in time."));
      const timer = setTimeout(giveUp, QUICK_REPLY_MS).unref();
      const unlink = request.signal && forwardAbort(request.signal, asking);
      try {
        return await readJson(await channel.request({ ...request, signal: asking.signal }), schema, maxBytes);
      } finally {
        clearTimeout(timer);
        unlink?.();
      }
    }, attempts);
  }

  download(request: ChannelRequest): Promise<Readable> {
    return this.retrying((channel) => channel.request(request));
  }

  /** For a change that must not be repeated, because it has a stream or would act twice. It has no timeout. */
  sendOnce<Reply>(request: ChannelRequest, schema: z.ZodType<Reply>): Promise<Reply> {
    this.isUsed = true;
    return this.retrying(async (channel) => readJson(await channel.request(request), schema), 1);
  }

  async retrying<Result>(send: (channel: Channel) => Promise<Result>, attempts = MAX_ATTEMPTS): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      const channel = await this.channel.open();
      this.lastContactAt = Date.now();
      try {
        return await send(channel);
      } catch (error) {
        if (!(error instanceof ChannelLost) && channel.isOpen) throw error;
        if (attempt === attempts) throw errors.sandboxFailed("the connection to it was lost. Try again.");
      }
    }
  }
}
