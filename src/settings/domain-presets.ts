const PRESETS = new Map([
  ["npm", ["registry.npmjs.org", "registry.yarnpkg.com"]],
  ["pypi", ["pypi.org", "files.pythonhosted.org"]],
  ["apt", ["deb.debian.org", "security.debian.org"]],
]);

export const PRESET_NAMES = [...PRESETS.keys()];

/** Puts each preset's domains in its place. */
export const expandPresets = (names: readonly string[]): string[] => [
  ...new Set(names.flatMap((name) => PRESETS.get(name.toLowerCase()) ?? name)),
];
