FROM node:22-bookworm-slim

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bash ca-certificates coreutils curl file git jq less make patch procps ripgrep unzip xz-utils zip \
      python3 python3-pip python3-venv python-is-python3 \
 && rm -rf /var/lib/apt/lists/*

# The name and home that programs written for OpenAI's hosted shell expect.
RUN usermod --login oai --home /home/oai --move-home node \
 && groupmod --new-name oai node \
 && install -d -o oai -g oai /mnt/data

# A login shell resets PATH, and Python before 3.13 ignores PYTHON_CPU_COUNT.
COPY profile.sh /etc/profile.d/shellyard.sh
COPY cpu_count.py /tmp/
RUN cat /tmp/cpu_count.py >>"$(python3 -c 'import sitecustomize; print(sitecustomize.__file__)')" && rm /tmp/cpu_count.py

# The container is thrown away, so `pip install` and `npm install -g` may write to the home folder.
ENV LANG=C.UTF-8 \
    PATH=/home/oai/.local/bin:$PATH \
    PIP_BREAK_SYSTEM_PACKAGES=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    NPM_CONFIG_PREFIX=/home/oai/.local \
    NPM_CONFIG_UPDATE_NOTIFIER=false

USER oai
WORKDIR /mnt/data
