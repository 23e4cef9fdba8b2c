#!/bin/sh
# Runs the program of this file's name in Shellyard's own Node, out of reach of the image's variables.
tools=/.shellyard/tools/ready
name=${0##*/}
unset NODE_OPTIONS NODE_EXTRA_CA_CERTS LD_PRELOAD
exec "$tools/ld.so" --library-path "$tools" "$tools/node" --v8-pool-size=1 "$tools/${name%_*}-${name#*_}.cjs" "$@"
