ARG PARENT=shellyard/base
FROM $PARENT

USER root

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends fonts-noto-cjk \
 && rm -rf /var/lib/apt/lists/*

# Shellyard adds a .pem file with any certificates that a company's proxy needs.
COPY requirements.txt font_fallback.py *.pem /tmp/build/
RUN cd /tmp/build \
 && cp /etc/ssl/certs/ca-certificates.crt system.pem && cat *.pem >bundle \
 && pip install --no-cache-dir --only-binary :all: --root-user-action ignore --cert bundle --requirement requirements.txt \
 && cat font_fallback.py >>"$(MPLCONFIGDIR=/tmp/build python3 -c 'import matplotlib.font_manager as m; print(m.__file__)')" \
 && rm -rf /tmp/build

USER oai

# Otherwise the first plot in every container waits for a scan of the fonts.
RUN python3 -c "import matplotlib.font_manager"
