# docker compose up --detach --wait
# Settings go in a file named .env beside this one. See docs/operations.md.
services:
  shellyard:
    build: .
    restart: unless-stopped
    init: true
    # Time to remove the warm sandboxes.
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:${SHELLYARD_PORT:-8787}:8787
    env_file:
      - path: .env
        required: false
    environment:
      # Inside the container these are fixed, whatever .env says.
      SHELLYARD_HOST: 0.0.0.0
      SHELLYARD_PORT: 8787
      SHELLYARD_DATA_DIR: /data
      DOCKER_HOST: unix:///var/run/docker.sock
      # These can also come from the shell.
      SHELLYARD_API_KEY: ${SHELLYARD_API_KEY:-}
      SHELLYARD_UPSTREAM_URL: ${SHELLYARD_UPSTREAM_URL:-}
      SHELLYARD_UPSTREAM_KEY: ${SHELLYARD_UPSTREAM_KEY:-}
    extra_hosts:
      - host.docker.internal:${HOST_GATEWAY:-host-gateway}
    volumes:
      - data:/data
      - type: bind
        source: ${DOCKER_SOCKET:-/var/run/docker.sock}
        # /var/run is a link to /run. With a mount through that link, `docker cp` fails on Docker 28.5.
        target: /run/docker.sock
    cap_drop: [ALL]
    cap_add: [SETUID, SETGID, KILL]
    logging:
      options:
        max-size: 20m
        max-file: "5"

volumes:
  data:
