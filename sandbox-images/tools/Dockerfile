# What the supervisor needs to run in any image: Node, a few programs, their libraries and the loader.
FROM node:22-bookworm-slim

# The loader's name depends on the architecture, so it is copied under a fixed one.
RUN mkdir /tools \
 && for name in node mkfifo tar sh env script stty tty setpriv mv rm perl; do \
      program=$(command -v "$name") \
      && cp "$program" /tools/ \
      && ldd "$program" | awk '$2 == "=>" { print $3 }' | xargs -I {} cp -L {} /tools/ || exit 1; \
    done \
 && cp -L "$(ldd /bin/sh | awk '$1 ~ /\/ld-/ { print $1 }')" /tools/ld.so

COPY supervisor.cjs node-proxy.cjs relay.cjs pod-setup.cjs fork-server.pl /tools/

# Commands for the model, which are last on every image's PATH.
COPY apply-patch.cjs view-image.cjs /tools/
COPY helper.sh /tools/bin/apply_patch
RUN chmod 755 /tools/bin/apply_patch && cp /tools/bin/apply_patch /tools/bin/view_image
