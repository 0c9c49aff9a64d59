# Kraal on a cluster of three NATS servers: `docker compose up --build --scale worker=3`.
# docs/operations.md says how to use it, and how this file is checked.
name: kraal

x-nats: &nats
  image: nats:2.15.3-alpine
  command: [nats-server, --config, /etc/nats/nats.conf]
  depends_on:
    keys: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD-SHELL, "wget -q -O /dev/null http://$$NATS_MONITOR/healthz"]
    interval: 5s
    start_period: 30s
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]

x-kraal: &kraal
  image: kraal
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-serve: &serve
  <<: *kraal
  depends_on: &cluster
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}
  healthcheck:
    test: [CMD-SHELL, "curl --fail --silent http://$$HOSTNAME:8080/readyz"]
    interval: 5s
    start_period: 2m
  restart: unless-stopped

services:
  # Makes the keys at the first start, and keeps them at every later one.
  keys:
    <<: *kraal
    build: .
    pull_policy: build
    command: [kraal, cluster, init, /keys, --route, "nats-1:6222,nats-2:6222,nats-3:6222"]
    network_mode: none
    volumes: ["keys:/keys", "nats-keys:/keys/nats", "node-key:/keys/kraal/node", "worker-key:/keys/kraal/worker", "admin-key:/keys/kraal/admin"]

  nats-1:
    <<: *nats
    environment: {NATS_NAME: nats-1, NATS_CLIENTS: "nats-1:4222", NATS_ROUTES: "nats-1:6222", NATS_MONITOR: "nats-1:8222", NATS_STORE: /data}
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats-1:/data", &nats-conf "./deploy/nats.conf:/etc/nats/nats.conf:ro", &nats-keys "nats-keys:/etc/nats/keys:ro"]
  nats-2:
    <<: *nats
    environment: {NATS_NAME: nats-2, NATS_CLIENTS: "nats-2:4222", NATS_ROUTES: "nats-2:6222", NATS_MONITOR: "nats-2:8222", NATS_STORE: /data}
    ports: ["127.0.0.1:4223:4222"]
    volumes: ["nats-2:/data", *nats-conf, *nats-keys]
  nats-3:
    <<: *nats
    environment: {NATS_NAME: nats-3, NATS_CLIENTS: "nats-3:4222", NATS_ROUTES: "nats-3:6222", NATS_MONITOR: "nats-3:8222", NATS_STORE: /data}
    ports: ["127.0.0.1:4224:4222"]
    volumes: ["nats-3:/data", *nats-conf, *nats-keys]

  serve-1:
    <<: *serve
    hostname: serve-1
    command: [kraal, serve, --http, "serve-1:8080", --server, &servers "nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222", --creds, /keys/node.creds]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["serve-1:/data", &settings "./deploy/kraal.yaml:/data/kraal.yaml:ro", "node-key:/keys:ro"]
  serve-2:
    <<: *serve
    hostname: serve-2
    command: [kraal, serve, --http, "serve-2:8080", --server, *servers, --creds, /keys/node.creds]
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["serve-2:/data", *settings, "node-key:/keys:ro"]

  worker:
    <<: *kraal
    command: [kraal, worker, --server, *servers, --creds, /keys/worker.creds]
    depends_on:
      serve-1: {condition: service_healthy}
    restart: unless-stopped
    volumes: [/data, *settings, "worker-key:/keys:ro"] # its folder holds only caches

  # An admin's commands: `docker compose run --rm kraal job list`.
  kraal:
    <<: *kraal
    profiles: [admin]
    entrypoint: [kraal, --server, *servers, --creds, /keys/admin.creds]
    volumes: ["admin-key:/keys:ro"]

volumes:
  keys:
  nats-keys:
  node-key:
  worker-key:
  admin-key:
  nats-1:
  nats-2:
  nats-3:
  serve-1:
  serve-2:
