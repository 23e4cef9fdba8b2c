import { createSecureContext, type SecureContext } from "node:tls";
import type { KeyAndCertificate } from "./certificates.js";

const MAX_CACHED = 500;
const REISSUE_AFTER_MS = 86_400_000;

/** Loaded on first use: it is slow to load, and only secrets need it. */
const certificates = () => import("./certificates.js");

/** The certificate authority that this installation's sandboxes trust, and nobody else. */
export class Authority {
  private readonly contexts = new Map<string, Promise<SecureContext>>();
  private cachedSince = Date.now();

  /** `remember` keeps it across restarts, as running programs have it loaded. */
  constructor(private readonly remember: (make: () => Promise<string>) => Promise<string>) {}

  async certificate(): Promise<string> {
    return (await this.own()).cert;
  }

  buildContext(host: string): Promise<SecureContext> {
    if (this.contexts.size >= MAX_CACHED || Date.now() - this.cachedSince > REISSUE_AFTER_MS) {
      this.contexts.clear();
      this.cachedSince = Date.now();
    }
    const context = this.contexts.get(host) ?? this.issue(host);
    this.contexts.set(host, context);
    // A database that was away for a moment must not cost the host a day.
    context.catch(() => this.contexts.delete(host));
    return context;
  }

  private async issue(host: string): Promise<SecureContext> {
    return createSecureContext(await (await certificates()).issue(await this.own(), host));
  }

  private async own(): Promise<KeyAndCertificate> {
    return JSON.parse(
      await this.remember(async () =>
        JSON.stringify(await (await certificates()).createAuthority("Shellyard sandboxes")),
      ),
    );
  }
}
