import { errors } from "../../protocol/errors.js";
import { buildContext } from "../build-context.js";
import { TOOLS_IMAGE } from "../supervisor-setup.js";
import { type Engine, ignoring } from "./engine.js";
import type { Images } from "./images.js";

/** The rename is atomic, so `ready` is whole or absent, however many installations fill the volume at once. */
const FILL_SCRIPT = `
  cd /volume && [ -d ready ] && exit
  part=$(mktemp -d part.XXXXXX) && cp -a /tools/. "$part" && chmod 755 "$part" && sync -f . && mv -T "$part" ready
  rm -rf "$part"; [ -d ready ]`;

/** The read-only volume that carries Node and the supervisor into any image. All installations share it. */
export class ToolsVolume {
  readonly name = `shellyard-tools-${buildContext(TOOLS_IMAGE)?.tag.split(":")[1]}`;
  private filled: Promise<void> | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly images: Images,
  ) {}

  /** Trusts a volume that exists. If that is wrong, the sandbox fails to start, and `fill` mends it. */
  ensure(): Promise<void> {
    this.filled ??= this.engine
      .call(this.engine.docker.getVolume(this.name).inspect().catch(ignoring(404)))
      .then((volume) => (volume ? undefined : this.fill()))
      .catch((error) => {
        this.filled = undefined;
        throw error;
      });
    return this.filled;
  }

  async fill(): Promise<void> {
    // No container uses the image, so it may have been pruned since it was last looked up.
    this.images.forget(TOOLS_IMAGE);
    const { reference } = await this.images.get(TOOLS_IMAGE);
    await this.engine.call(this.copyFrom(reference));
  }

  private async copyFrom(image: string): Promise<void> {
    const container = await this.engine.docker.createContainer({
      Image: image,
      Entrypoint: ["sh", "-c", FILL_SCRIPT],
      Labels: { "dev.shellyard.role": "tools" },
      HostConfig: {
        AutoRemove: true,
        NetworkMode: "none",
        Mounts: [{ Type: "volume", Source: this.name, Target: "/volume" }],
      },
    });
    try {
      // The wait is registered before the start, as the container removes itself when it ends.
      const ended = await this.engine.waitForRemoval(container.id);
      await container.start();
      const { StatusCode } = await ended();
      if (StatusCode !== 0)
        throw errors.sandboxFailed(`the volume ${this.name} could not be filled. Is Docker's disk full?`);
    } finally {
      await container.remove({ force: true }).catch(ignoring(404, 409));
    }
  }
}
