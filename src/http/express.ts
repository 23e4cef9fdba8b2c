import { IncomingMessage, type ServerOptions, ServerResponse } from "node:http";
import express, { type Express } from "express";

export type { Express };

/**
 * Returns an empty application, and the classes with which its HTTP server must make requests and responses. Express
 * would otherwise change the prototype of each, which makes V8 slow at all that touches them afterwards.
 */
export function createExpress(): { express: Express } & Pick<ServerOptions, "IncomingMessage" | "ServerResponse"> {
  const app = express().disable("x-powered-by").disable("etag");
  class Request extends IncomingMessage {}
  class Response<Incoming extends IncomingMessage = IncomingMessage> extends ServerResponse<Incoming> {}
  app.request = Object.setPrototypeOf(Request.prototype, app.request);
  app.response = Object.setPrototypeOf(Response.prototype, app.response);
  return { express: app, IncomingMessage: Request, ServerResponse: Response };
}
