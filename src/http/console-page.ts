import express, { type Router } from "express";
import { packagePath } from "../util/package-path.js";

const FILES = packagePath("dist/console");

/** Even if text from a sandbox got into the page as markup, the browser would run and load none of it. */
const POLICY = [
  "default-src 'none'",
  ...["script-src", "img-src", "connect-src"].map((source) => `${source} 'self'`),
  // The terminal makes its own style elements.
  "style-src 'self' 'unsafe-inline'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

/** The page holds no data. It asks for a key, and sends that to the API like any client. */
export function consolePage(): Router {
  return express
    .Router({ strict: true })
    .use("/console", (_, response, next) => {
      response.set(HEADERS);
      next();
    })
    .get("/console", (_, response) => response.redirect("console/"))
    .use("/console", express.static(FILES, { cacheControl: false }));
}
