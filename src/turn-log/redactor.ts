import { maskSecrets } from "../util/text.js";
import { maskPrivateKeys } from "./private-keys.js";

export const MASK = "[redacted]";

/** Anything shorter would match ordinary text. */
const MIN_SECRET_LENGTH = 8;

/** `x{20}x*` stands for `x{20,}`, which overflows the stack on a word of megabytes. */
const TOKEN_SHAPES = [
  /(?:sk|rk)[-_][\w-]{20}[\w-]*/, // OpenAI, Anthropic, Stripe, Shellyard
  /(?:gh[pousr]|github_pat|npm|hf)_\w{20}\w*/,
  /(?:glpat|pypi|xox[abeprs])-[\w-]{16}[\w-]*/,
  /(?:AKIA|ASIA)[A-Z0-9]{16}/,
  /AIza[\w-]{35}/,
  /(?<!-)eyJ[\w-]{8,4096}\.eyJ[\w-]{8,16384}\.[\w-]+/, // JSON web token. It is tried once for each word
];
const TOKEN = new RegExp(`\\b(?:${TOKEN_SHAPES.map(({ source }) => source).join("|")})`, "g");

const AUTHORIZATION = /\b([Aa]uthorization: (?:[Bb]earer|[Bb]asic|token) |[Bb]earer )([\w.~+/=-]{16}[\w.~+/=-]*)/g;
const PATH = /^(?:~|\.{1,2})?\/[a-z0-9_.-]+\//;

const URL_PASSWORD = /(:\/\/[^\s/:@"\\]{0,100}:)([^\s/@"\\$]{1,200})(?=@)/g;
/** The start of a word, up to the first character at which a shell could begin something else. */
const UP_TO_SHELL_SYNTAX = /^[^;&|<>()`']+/;

/** Masks the secrets that the server knows, and words that are shaped like a credential. It keeps all other text. */
export class Redactor {
  private readonly byTenant = new Map<string, Set<string[]>>();

  constructor(private readonly operatorSecrets: (string | undefined)[] = []) {}

  /** Masks a tenant's secrets from now on, until the returned function is called. */
  learn(tenant: string, secrets: string[]): () => void {
    const known = this.byTenant.get(tenant) ?? new Set();
    this.byTenant.set(tenant, known.add(secrets));
    return () => known.delete(secrets);
  }

  /** For output and prose. A tenant can declare any text a secret, so its secrets are masked only in its own text. */
  readonly redact = (text: string, tenant?: string): string => {
    const tenantSecrets = [...((tenant !== undefined && this.byTenant.get(tenant)) || [])].flat();
    return this.maskCredentials(text, tenantSecrets, false).replace(URL_PASSWORD, `$1${MASK}`);
  };

  /** For text that a shell runs. No tenant's secret is masked, or a caller could hide a command by declaring it one. */
  readonly redactCommand = (text: string): string =>
    this.maskCredentials(text, [], true).replace(
      URL_PASSWORD,
      (_, user: string, password: string) => user + password.replace(UP_TO_SHELL_SYNTAX, MASK),
    );

  private maskCredentials(text: string, tenantSecrets: string[], isCommand: boolean): string {
    const secrets = [...this.operatorSecrets, ...tenantSecrets].flatMap((secret) =>
      secret && secret.length >= MIN_SECRET_LENGTH ? secret : [],
    );
    return maskPrivateKeys(maskSecrets(text, secrets, MASK), MASK, isCommand)
      .replace(TOKEN, MASK)
      .replace(AUTHORIZATION, (whole, scheme: string, word: string) =>
        isCredential(scheme, word) ? scheme + MASK : whole,
      );
  }
}

/** "Bearer" is also an English word, so without its header the next word must look random. */
const isCredential = (scheme: string, word: string): boolean =>
  !PATH.test(word) && (scheme.includes(":") || /[A-Z0-9]/.test(word));
