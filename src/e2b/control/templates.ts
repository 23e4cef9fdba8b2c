import type { Caller } from "../../access/caller.js";
import { isImageAllowed } from "../../containers/options.js";
import { ApiError } from "../../protocol/errors.js";
import type { E2bDeps } from "../deps.js";

/** What a sandbox starts from. */
export interface Template {
  name: string;
  image: string;
  snapshotId?: string | undefined;
}

const BUILT_IN = { base: "shellyard/base", "code-interpreter-v1": "shellyard/data" };

/** E2B's names may end in the tag that they have by default. */
export const withoutDefaultTag = (name: string): string => name.replace(/:default$/, "");

const tableOf = ({ settings }: E2bDeps) => new Map(Object.entries({ ...BUILT_IN, ...settings.e2b_templates }));

/** Looks in the table, then among the tenant's snapshots, and then among the images that the key may use. */
export async function findTemplate(deps: E2bDeps, caller: Caller, given: string): Promise<Template | undefined> {
  const name = withoutDefaultTag(given);
  const image = tableOf(deps).get(name);
  if (image) return { name, image };
  const snapshot = await findSnapshot(deps, caller, name);
  if (snapshot) return { name, image: snapshot.source.image, snapshotId: snapshot.id };
  // Any bare word could be the name of an image. It is more likely a template that is missing from the table.
  return /[/:]/.test(name) && isImageAllowed(name, caller.settings) ? { name, image: name } : undefined;
}

/** Of several with one name, the newest counts. */
export async function findSnapshot({ snapshots }: E2bDeps, { tenant }: Caller, idOrName: string) {
  for await (const snapshot of snapshots.withSources(tenant))
    if ([snapshot.id, snapshot.name].includes(idOrName)) return snapshot;
  return undefined;
}

export const unknownTemplate = (deps: E2bDeps, name: string): ApiError =>
  new ApiError(
    404,
    "image_unavailable",
    `The template '${name}' does not exist here. Use one of ${[...tableOf(deps).keys()].join(", ")}, or have the operator add it to the setting e2b_templates.`,
  );

/** The images that the operator has put in the table need no second mention, unless the key has a list of its own. */
export function withTemplateImages({ settings }: E2bDeps, caller: Caller): Caller {
  if (caller.settings.allowed_images !== settings.allowed_images) return caller;
  const allowed_images = [...settings.allowed_images, ...Object.values(settings.e2b_templates ?? {})];
  return { ...caller, settings: { ...caller.settings, allowed_images } };
}
