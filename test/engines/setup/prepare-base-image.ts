// Builds the default image on the engine of DOCKER_HOST if it is missing, and prints its tag.
import { resolveEndpoint } from "../../../src/sandbox/docker/endpoint.js";
import { Engine } from "../../../src/sandbox/docker/engine.js";
import { Images } from "../../../src/sandbox/docker/images.js";

const images = new Images(new Engine(resolveEndpoint(process.env)), { onProgress: console.error });
console.log((await images.get("shellyard/base")).reference);
