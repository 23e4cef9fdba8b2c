FROM node:22-bookworm-slim AS build
WORKDIR /app

# For a network with a mirror of its own: give the argument, and put the mirror's certificates in extra-ca.pem.
ARG NPM_CONFIG_REGISTRY
COPY package.json package-lock.json tsconfig.json extra-ca.pe[m] ./
COPY scripts scripts
COPY src src
# The packages that only tests need are left out. The lock file still gives the others' versions.
RUN if [ -f extra-ca.pem ]; then export NODE_EXTRA_CA_CERTS=extra-ca.pem; fi \
 && npm pkg set --json devDependencies="$(node scripts/build-packages.js)" \
 && npm install --ignore-scripts --no-audit --no-fund \
 && node scripts/build.js && npm prune --omit=dev --ignore-scripts --offline --no-audit --no-fund

FROM node:22-bookworm-slim
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY package.json /app/
COPY sandbox-images /app/sandbox-images
COPY deploy/docker/shellyard /usr/local/bin/
# The script may come from a copy with Windows' line ends.
RUN sed -i 's/\r$//' /usr/local/bin/shellyard && chmod 755 /usr/local/bin/shellyard && install -d -o node -g node -m 700 /data

ENV SHELLYARD_HOST=0.0.0.0 SHELLYARD_DATA_DIR=/data NODE_ENV=production
WORKDIR /data
VOLUME /data
EXPOSE 8787

# The first start builds the sandbox image, which takes minutes.
HEALTHCHECK --interval=10s --timeout=10s --start-period=10m \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.SHELLYARD_PORT ?? 8787}/readyz`).then((answer) => process.exit(answer.ok ? 0 : 1))"]

ENTRYPOINT ["shellyard"]
CMD ["serve"]
