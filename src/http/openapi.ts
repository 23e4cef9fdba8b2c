import * as z from "zod";
import { errorBody } from "../protocol/error-body.js";
import { VERSION } from "../protocol/version.js";
import type { Route } from "./route.js";

function jsonSchema(schema: z.ZodType, io: "input" | "output") {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  return rest;
}

function operation({ path, summary, body, form, streams, query, returns }: Route) {
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const inQuery = Object.entries((query && jsonSchema(query, "input").properties) ?? {}).map(([name, schema]) => ({
    name,
    in: "query",
    schema,
  }));
  const content = {
    ...(body && { "application/json": { schema: jsonSchema(body, "input") } }),
    ...(form && { "multipart/form-data": { schema: jsonSchema(form, "input") } }),
    ...(streams && { [streams]: {} }),
  };
  return {
    summary,
    parameters: [...inPath, ...inQuery],
    ...((body || form || streams) && { requestBody: { required: true, content } }),
    responses: {
      200: {
        description: "Success",
        content:
          returns === "bytes"
            ? { "application/octet-stream": {} }
            : { "application/json": { schema: jsonSchema(returns, "output") } },
      },
      default: { $ref: "#/components/responses/Error" },
    },
  };
}

/** Builds the OpenAPI document from the routes' schemas, which also check requests and type the handlers' answers. */
export function openApiDocument(routes: Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) paths[route.path] = { ...paths[route.path], [route.method]: operation(route) };
  const schema = jsonSchema(z.object({ error: errorBody }), "output");
  return {
    openapi: "3.1.0",
    info: { title: "Shellyard", version: VERSION },
    servers: [{ url: "/v1" }],
    security: [{ key: [] }],
    paths,
    components: {
      securitySchemes: { key: { type: "http", scheme: "bearer" } },
      responses: { Error: { description: "Failure", content: { "application/json": { schema } } } },
    },
  };
}
