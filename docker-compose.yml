# The relay on a three-node NATS cluster. See docs/docker.md.
name: bus

x-nats-image: &nats-image nats:2.15.1-alpine
x-nats-scripts: &nats-scripts ./deploy/nats:/etc/bus-nats:ro,z

x-nats-environment: &nats-environment
  NATS_SECRETS: /secrets
  NATS_PEERS: nats-1:6222 nats-2:6222 nats-3:6222

x-nats-node: &nats-node
  image: *nats-image
  entrypoint: [sh, /etc/bus-nats/start-node.sh]
  command: []
  networks: [nats]
  restart: unless-stopped
  depends_on:
    secrets: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    timeout: 3s
    start_period: 30s

services:
  relay:
    build: .
    # Plaintext is published on the host's loopback only. deploy/compose.open.yml opens the port.
    command: >-
      relay start --listen 0.0.0.0:7420 --data /data --replicas 3
      --nats nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
      --nats-token-file /secrets/client-token --allow-plaintext
      --url ws://127.0.0.1:${BUS_RELAY_PORT:-7420}
    ports: ["127.0.0.1:${BUS_RELAY_PORT:-7420}:7420"]
    volumes: [relay:/data, secrets:/secrets:ro]
    networks: [default, nats]
    init: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    restart: unless-stopped
    # Started rather than healthy: two nodes of the three are enough.
    depends_on: [nats-1, nats-2, nats-3]
    healthcheck:
      test:
        - CMD
        - node
        - -e
        - 'fetch("http://127.0.0.1:7420/health").then(({ ok }) => process.exit(ok ? 0 : 1))'
      interval: 5s
      timeout: 3s
      start_period: 60s

  nats-1:
    <<: *nats-node
    environment: { <<: *nats-environment, NATS_NAME: nats-1 }
    volumes: [nats-1:/data, secrets:/secrets:ro, *nats-scripts]

  nats-2:
    <<: *nats-node
    environment: { <<: *nats-environment, NATS_NAME: nats-2 }
    volumes: [nats-2:/data, secrets:/secrets:ro, *nats-scripts]

  nats-3:
    <<: *nats-node
    environment: { <<: *nats-environment, NATS_NAME: nats-3 }
    volumes: [nats-3:/data, secrets:/secrets:ro, *nats-scripts]

  secrets:
    image: *nats-image
    entrypoint: [sh, /etc/bus-nats/make-secrets.sh]
    command: []
    environment: *nats-environment
    volumes: [secrets:/secrets, *nats-scripts]
    network_mode: none

networks:
  nats:
    internal: true

volumes:
  relay:
  secrets:
  nats-1:
  nats-2:
  nats-3:
