import { MASK, Redactor } from "../turn-log/redactor.js";

type Variables = Record<string, string>;

/** Each of these can make a familiar command run other code. No such list is complete. */
const CODE_LOADING_NAMES = [
  // The shell, and where programs look for their configuration
  "PATH|ENV|BASH_.*|BASHOPTS|SHELLOPTS|SHELL|IFS|CDPATH|PS4|PROMPT_COMMAND|HOME|ZDOTDIR|XDG_(CONFIG|DATA)_.*",
  // The dynamic loader and system libraries
  "LD_.*|DYLD_.*|GCONV_PATH|GLIBC_TUNABLES|OPENSSL_(CONF|ENGINES|MODULES)",
  // Programs that other programs start
  "GIT_.*|PAGER|MANPAGER|EDITOR|VISUAL|BROWSER|LESSOPEN|LESSCLOSE|SSH_ASKPASS",
  "TAR_OPTIONS|RIPGREP_CONFIG_PATH|CURL_HOME|WGETRC|MAKEFLAGS|GNUMAKEFLAGS|MAKEFILES|CC|CXX",
  // Interpreters and their package managers
  "NODE_(OPTIONS|PATH)|[Nn][Pp][Mm]_[Cc][Oo][Nn][Ff][Ii][Gg]_.*",
  "PYTHON(PATH|HOME|STARTUP|USERBASE|WARNINGS|BREAKPOINT)|PYTEST_(ADDOPTS|PLUGINS)|PIP_.*",
  "PERL5?(LIB|OPT|DB)|RUBY(OPT|LIB)|BUNDLE_GEMFILE|PHPRC|PHP_INI_SCAN_DIR",
  "JAVA_TOOL_OPTIONS|(_|JDK_)JAVA_OPTIONS|CLASSPATH|GOFLAGS|RUSTC(_WRAPPER)?",
];
const CODE_LOADING_NAME = new RegExp(`^(?:${CODE_LOADING_NAMES.join("|")})$`);

const CREDENTIAL_NAME =
  /key(?!_\d)|token|secret|passw|pwd|(?<!ask)pass$|(^|_)pw($|_)|credential|auth(?!or_)|cookie|dsn|webhook/i;
/** A credential inside a value, as in a connection string or a URL's query. */
const CREDENTIAL_FIELD = /((?:password|passwd|pwd|secret|token|key)=)[^;&\s]+/gi;
const { redactCommand } = new Redactor();
const MAX_SHOWN_LENGTH = 1000;

export const canChangeWhatRuns = (name: string): boolean => CODE_LOADING_NAME.test(name);

export const pickCodeLoading = (variables: Variables): Variables =>
  Object.fromEntries(Object.entries(variables).filter(([name]) => canChangeWhatRuns(name)));

/** Returns variables as the turn log and approvals show them, without credentials, or nothing if there are none. */
export const showVariables = (variables: Variables | null | undefined): Variables | undefined =>
  unlessEmpty(Object.entries(variables ?? {}).map(([name, value]) => [name, showValue(name, value)]));

function showValue(name: string, value: string): string {
  if (CREDENTIAL_NAME.test(name)) return MASK;
  const masked = redactCommand(value).replace(CREDENTIAL_FIELD, `$1${MASK}`);
  const omitted = masked.length - MAX_SHOWN_LENGTH;
  return omitted > 0 ? `${masked.slice(0, MAX_SHOWN_LENGTH)}[... ${omitted} characters omitted ...]` : masked;
}

const unlessEmpty = (entries: [string, string][]): Variables | undefined =>
  entries.length > 0 ? Object.fromEntries(entries) : undefined;
