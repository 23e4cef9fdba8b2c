import { setTimeout as sleep } from "node:timers/promises";
import { errors, hasErrorCode } from "../protocol/errors.js";
import { Channel } from "./channel.js";
import { ChannelLost } from "./channel-errors.js";
import { type Runtime, SandboxGone } from "./runtime.js";

/** Long enough for an engine to restart. */
const ENGINE_TIMEOUT_MS = 20_000;
const RETRY_PAUSE_MS = 250;
const MAX_HANDSHAKES = 4;

/** Keeps a channel to one sandbox, and reopens it on demand after it was lost. */
export class ReconnectingChannel {
  private channel: Channel | undefined;
  private opening: Promise<Channel> | undefined;
  closed = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly sandboxId: string,
  ) {}

  get isOpen(): boolean {
    return this.channel?.isOpen ?? false;
  }

  async open(): Promise<Channel> {
    if (this.channel?.isOpen) return this.channel;
    this.opening ??= this.reopen().finally(() => {
      this.opening = undefined;
    });
    return this.opening;
  }

  close(): void {
    this.closed = true;
    this.channel?.close();
  }

  private async reopen(): Promise<Channel> {
    const giveUpAt = Date.now() + ENGINE_TIMEOUT_MS;
    let failedHandshakes = 0;
    while (!this.closed) {
      try {
        // Repair only after two failures. One can be a sandbox that was just stopping, which the next attempt starts
        // again.
        if (failedHandshakes >= 2) await this.runtime.repair(this.sandboxId);
        this.channel = await Channel.open(await this.runtime.connect(this.sandboxId), this.sandboxId);
        if (!this.closed) return this.channel;
        this.channel.close();
      } catch (error) {
        if (error instanceof ChannelLost) {
          if (++failedHandshakes === MAX_HANDSHAKES) throw errors.sandboxFailed(`${error.message}.`);
        } else if (!hasErrorCode(error, "engine_unavailable") || Date.now() > giveUpAt) throw error;
        await sleep(RETRY_PAUSE_MS);
      }
    }
    throw new SandboxGone();
  }
}
