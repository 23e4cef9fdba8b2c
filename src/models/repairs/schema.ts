import { isObject, type JsonObject } from "../../util/json.js";

/** The parts of a JSON schema that guide repairs. */
export interface Schema {
  /** Empty if any type may do. */
  types: string[];
  properties: Map<string, unknown>;
  required: string[];
  items: unknown;
}

const strings = (value: unknown): string[] => [value].flat().filter((each) => typeof each === "string");

/** Clients write the schemas, so whatever is not understood here counts as allowing anything. */
export function readSchema(schema: unknown): Schema {
  const own = isObject(schema) ? schema : {};
  const union = own.anyOf ?? own.oneOf;
  const variants: JsonObject[] = Array.isArray(union) ? union.map((each) => (isObject(each) ? each : {})) : [own];
  const [first, second] = variants.filter(({ type }) => type !== "null");
  const only = (!second && first) || {};
  return {
    types: variants.every(({ type }) => type) ? variants.flatMap(({ type }) => strings(type)) : [],
    properties: new Map(isObject(only.properties) ? Object.entries(only.properties) : []),
    required: strings(only.required),
    items: only.items,
  };
}

export function hasType(value: unknown, { types }: Schema): boolean {
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  return types.length === 0 || types.includes(type) || (Number.isInteger(value) && types.includes("integer"));
}
