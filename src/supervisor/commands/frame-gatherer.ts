import { encodeFrame } from "../../channel/frames.js";

const GATHER_MS = 2;

/** Programs write a few kilobytes at a time, and every frame has a cost on its way out. This joins them for a moment. */
export class FrameGatherer {
  private readonly gathered: Buffer;
  private length = 0;
  private kind = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    maxBytes: number,
    private readonly onFrame: (frame: Buffer) => void,
  ) {
    this.gathered = Buffer.allocUnsafeSlow(maxBytes);
  }

  /** `bytes` must be no longer than `maxBytes`. */
  add(kind: number, bytes: Buffer): void {
    if (kind !== this.kind || this.length + bytes.length > this.gathered.length) this.flush();
    this.kind = kind;
    this.length += bytes.copy(this.gathered, this.length);
    this.timer ??= setTimeout(() => this.flush(), GATHER_MS);
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.length > 0) this.onFrame(encodeFrame(this.kind, this.gathered.subarray(0, this.length)));
    this.length = 0;
  }
}
