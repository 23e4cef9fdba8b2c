const MASK = "[redacted]";

/** Anything shorter would match ordinary text. */
const MIN_SECRET_LENGTH = 8;

const TOKEN_SHAPES = [
  /(?:sk|rk)[-_][\w-]{20,}/, // OpenAI, Anthropic, Stripe, Shellyard
  /(?:gh[pousr]|github_pat|npm|hf)_\w{20,}/,
  /(?:glpat|pypi|xox[abeprs])-[\w-]{16,}/,
  /(?:AKIA|ASIA)[A-Z0-9]{16}/,
  /AIza[\w-]{35}/,
  /eyJ[\w-]{8,4096}\.eyJ[\w-]{8,16384}\.[\w-]+/, // JSON web token
];

const SECRET_SHAPES = new RegExp(
  [
    `\\b(?:${TOKEN_SHAPES.map(({ source }) => source).join("|")})`,
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s]*/.source,
    /\b([Bb]earer |[Aa]uthorization: (?:[Bb]asic|token) )[\w.~+/=-]{16,}/.source,
    /(:\/\/[^\s/:@"\\]{0,100}:)[^\s/@"\\$]{1,200}(?=@)/.source,
  ].join("|"),
  "g",
);

/** Masks the secrets that the server knows, and text that is shaped like a credential. */
export class Redactor {
  private readonly byTenant = new Map<string, Set<string[]>>();

  /** `own` are the operator's. */
  constructor(private readonly own: (string | undefined)[] = []) {}

  /** Returns the function that forgets them again. */
  learn(tenant: string, secrets: string[]): () => void {
    const known = this.byTenant.get(tenant) ?? new Set();
    this.byTenant.set(tenant, known.add(secrets));
    return () => known.delete(secrets);
  }

  /** A tenant can call any text a secret, so its secrets are masked only in what is its own. */
  readonly redact = (text: string, tenant?: string): string => {
    const secrets = [this.own, ...((tenant !== undefined && this.byTenant.get(tenant)) || [])].flat();
    let masked = text;
    for (const secret of secrets)
      if (secret && secret.length >= MIN_SECRET_LENGTH) masked = masked.replaceAll(secret, MASK);
    return masked.replace(SECRET_SHAPES, (_, scheme?: string, user?: string) => (scheme ?? user ?? "") + MASK);
  };
}
