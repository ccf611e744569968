#!/bin/sh
# Runs one node on node.conf. NATS_PEERS lists every node's cluster address, separated by spaces.
set -eu

token=$(cat "$NATS_SECRETS/client-token")
password=$(cat "$NATS_SECRETS/route-password")
# To NATS an empty secret means that none is needed.
: "${token:?client-token is empty}" "${password:?route-password is empty}"

routes=
for peer in $NATS_PEERS; do
  routes="$routes\"nats://node:$password@$peer\","
done

# NATS parses each variable as configuration, so text is quoted.
export NATS_NAME="\"$NATS_NAME\""
export NATS_STORE="\"${NATS_STORE:-/data}\""
export NATS_LISTEN="\"${NATS_HOST:-0.0.0.0}:${NATS_CLIENT_PORT:-4222}\""
export NATS_CLUSTER_LISTEN="\"${NATS_HOST:-0.0.0.0}:${NATS_CLUSTER_PORT:-6222}\""
export NATS_MONITOR="\"127.0.0.1:${NATS_MONITOR_PORT:-8222}\""
export NATS_CLIENT_TOKEN="\"$token\""
export NATS_ROUTE_PASSWORD="\"$password\""
export NATS_ROUTES="[${routes%,}]"

# The relay makes one write at a time, so more threads would only wake each other.
export GOMAXPROCS="${GOMAXPROCS:-1}"

exec "${NATS_SERVER:-nats-server}" --config "$(dirname "$0")/node.conf"
