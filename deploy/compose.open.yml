# Laid over docker-compose.yml, serves TLS on every address of the host, with a certificate that the
# relay makes itself. See docs/docker.md. --allow-plaintext is for NATS, on its internal network.
services:
  relay:
    command: >-
      relay start --listen 0.0.0.0:7420 --data /data --replicas 3
      --nats nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
      --nats-token-file /secrets/client-token --allow-plaintext --own-cert
      --url wss://${BUS_RELAY_HOST:?set BUS_RELAY_HOST to the name or address of this host}:${BUS_RELAY_PORT:-7420}
    ports: !override ["${BUS_RELAY_PORT:-7420}:7420"]
    healthcheck:
      # The certificate does not name 127.0.0.1, and the check sends nothing secret.
      test:
        - CMD
        - node
        - -e
        - >-
          https.get("https://127.0.0.1:7420/health", { rejectUnauthorized: false },
          ({ statusCode }) => process.exit(statusCode === 200 ? 0 : 1))
