const PRESETS = new Map([
  ["npm", ["registry.npmjs.org", "registry.yarnpkg.com"]],
  ["pypi", ["pypi.org", "files.pythonhosted.org"]],
  ["apt", ["deb.debian.org", "security.debian.org"]],
  ["apk", ["dl-cdn.alpinelinux.org"]],
  ["go", ["proxy.golang.org", "sum.golang.org"]],
  ["cargo", ["crates.io", "index.crates.io", "static.crates.io"]],
  ["maven", ["repo.maven.apache.org", "repo1.maven.org"]],
  ["github", ["github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com"]],
]);

export const PRESET_NAMES = [...PRESETS.keys()];

/** Puts each preset's domains in its place. */
export const expandPresets = (names: readonly string[]): string[] => [
  ...new Set(names.flatMap((name) => PRESETS.get(name.toLowerCase()) ?? name)),
];

export const presetFor = (domain: string): string | undefined =>
  PRESET_NAMES.find((name) => PRESETS.get(name)?.includes(domain));
