import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { rootCertificates } from "node:tls";
import { PROXY_PORT, type SupervisorConfig } from "../../channel/messages.js";
import { attempt } from "../errors.js";
import { toJavaKeyStore } from "./java-key-store.js";

const SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
const TRUST_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "GIT_SSL_CAINFO",
  "NODE_EXTRA_CA_CERTS",
];

const bundleFile = ({ stateDir }: SupervisorConfig): string => `${stateDir}/certificates.pem`;
const aptFile = ({ stateDir }: SupervisorConfig): string => `${stateDir}/apt.conf`;
const javaStoreFile = ({ stateDir }: SupervisorConfig): string => `${stateDir}/certificates.jks`;

/** Adds the variables that make programs use the proxy and trust its certificates. */
export function withProxy(config: SupervisorConfig, env: Record<string, string>): Record<string, string> {
  const url = `http://127.0.0.1:${PROXY_PORT}`;
  const before = (name: string, options: string) => ({
    [name]: `${options} ${env[name] ?? config.env[name] ?? ""}`.trim(),
  });
  return {
    ...env,
    ...Object.fromEntries(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map((name) => [name, url])),
    ...Object.fromEntries(TRUST_VARIABLES.map((name) => [name, bundleFile(config)])),
    APT_CONFIG: aptFile(config),
    ...before("NODE_OPTIONS", `--require=${config.toolsDir}/node-proxy.cjs`),
    ...before("JAVA_TOOL_OPTIONS", javaOptions(config, env.no_proxy ?? "")),
  };
}

/** Java reads none of the usual variables. */
function javaOptions(config: SupervisorConfig, noProxy: string): string {
  return [
    ...["http", "https"].map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${PROXY_PORT}`),
    `-Dhttp.nonProxyHosts=${noProxy.replace("::1", "[::1]").replaceAll(",", "|")}`,
    ...(existsSync(javaStoreFile(config)) ? [`-Djavax.net.ssl.trustStore=${javaStoreFile(config)}`] : []),
  ].join(" ");
}

/** Writes a bundle of the image's own certificates and the server's. */
export function trust(config: SupervisorConfig, certificates: string): void {
  const system =
    SYSTEM_BUNDLES.map((file) => attempt(() => readFileSync(file, "utf8"))).find(Boolean) ??
    rootCertificates.join("\n");
  const bundle = `${system}\n${certificates}\n`;
  replaceFile(bundleFile(config), bundle);
  // With nothing to add, Java keeps the image's own store.
  if (certificates.trim()) replaceFile(javaStoreFile(config), toJavaKeyStore(bundle));
  else rmSync(javaStoreFile(config), { force: true });
  writeFileSync(aptFile(config), `Acquire::https::CaInfo "${bundleFile(config)}";\n`);
}

function replaceFile(path: string, content: string | Buffer): void {
  writeFileSync(`${path}.new`, content);
  renameSync(`${path}.new`, path);
}
