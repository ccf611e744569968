#!/bin/sh
# Gives the cluster its secrets on the first start, and keeps them afterwards.
set -eu
umask 077
cd "$NATS_SECRETS"

for name in client-token route-password; do
  [ -s "$name" ] && continue
  od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n' >"$name.partial"
  mv "$name.partial" "$name"
done

# The relay runs as another user, and needs this one only.
chmod 644 client-token
