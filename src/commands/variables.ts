import { MASK } from "../turn-log/redactor.js";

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

const CREDENTIAL_NAME = /key|token|secret|passw|pwd|pass$|credential|auth(?!or_)|cookie|dsn/i;
const MAX_LOGGED_VALUE_LENGTH = 1000;

export const canChangeWhatRuns = (name: string): boolean => CODE_LOADING_NAME.test(name);

/** Returns the variables that can change what a command runs, or nothing if there are none. */
export const pickCodeLoading = (variables: Variables): Variables | undefined =>
  unlessEmpty(Object.entries(variables).filter(([name]) => canChangeWhatRuns(name)));

/** Returns variables as the turn log keeps them. A value whose name suggests a credential is masked. */
export const toLoggedVariables = (variables: Variables | null | undefined): Variables | undefined =>
  unlessEmpty(Object.entries(variables ?? {}).map(([name, value]) => [name, toLoggedValue(name, value)]));

function toLoggedValue(name: string, value: string): string {
  if (CREDENTIAL_NAME.test(name)) return MASK;
  const omitted = value.length - MAX_LOGGED_VALUE_LENGTH;
  return omitted > 0 ? `${value.slice(0, MAX_LOGGED_VALUE_LENGTH)}[... ${omitted} characters omitted ...]` : value;
}

const unlessEmpty = (entries: [string, string][]): Variables | undefined =>
  entries.length > 0 ? Object.fromEntries(entries) : undefined;
