import { serverForFile } from "../support/server.js";
import { testCases } from "./run-cases.js";

testCases(await serverForFile(), "stateless");
