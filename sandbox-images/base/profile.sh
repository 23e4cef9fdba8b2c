PATH=/home/oai/.local/bin:$PATH:/.shellyard/tools/ready/bin
