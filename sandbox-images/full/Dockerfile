ARG PARENT=shellyard/base
FROM $PARENT

USER root

# The JDK's installer needs the manual folder that slim images leave out.
RUN mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential golang-go openjdk-17-jdk-headless php-cli ruby \
      python3-dev python3-matplotlib python3-openpyxl python3-pandas \
 && rm -rf /var/lib/apt/lists/*

USER oai

# Otherwise the first plot in every container waits for a scan of the fonts.
RUN python3 -c "import matplotlib.font_manager"
