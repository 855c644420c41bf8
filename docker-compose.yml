# mrweb with PostgreSQL and Redis. docs/deployment.md says how to start it.
name: mrweb

x-image: &image
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - data:/data

# A variable with no value here is passed on from your shell or .env, if it is set there.
x-settings: &settings
  DATABASE_URL: postgres://mrweb:${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}@postgres:5432/mrweb
  REDIS_URL: redis://:${REDIS_PASSWORD:?Put REDIS_PASSWORD in .env}@redis:6379/0
  MRWEB_DATA: /data
  MRWEB_URL:
  MRWEB_FOLDERS:
  MRWEB_MAX_UPLOAD:
  MRWEB_CLUSTER:
  MRWEB_RUN_WORKERS:
  MRWEB_RUN_MEMORY:
  MRWEB_TASK_SECONDS:
  MRWEB_PREVIEW_SECONDS:
  MRWEB_KEEP_RUNS_DAYS:
  MRWEB_SANDBOX:
  MRWEB_CODE_READS:
  MRWEB_CODE_NETWORK:

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 6

services:
  web:
    <<: *image
    # It migrates the database before it answers, and the workers wait for that.
    command: [mrweb, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    environment: *settings
    ports:
      - ${WEB_PORT:-127.0.0.1:8000}:8000
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
      start_period: 5m

  worker:
    <<: *image
    command: [mrweb, worker]
    environment: *settings
    depends_on:
      web: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, mrweb, worker, --check]
      interval: 30s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mrweb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host, postgres, --port, "5432", --username, mrweb]

  redis:
    image: redis:7
    restart: unless-stopped
    # It stores nothing: the database is the record, and lost runs are queued again.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?Put REDIS_PASSWORD in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Put REDIS_PASSWORD in .env}
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  # With --profile cluster and MRWEB_CLUSTER=tcp://scheduler:8786, tasks run on these.
  scheduler:
    <<: *image
    profiles: [cluster]
    command: [dask, scheduler, --host, scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    volumes: []
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import socket; socket.create_connection(('scheduler', 8786))"]

  dask-worker:
    <<: *image
    profiles: [cluster]
    command: [dask, worker, "tcp://scheduler:8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    depends_on:
      scheduler: {condition: service_healthy}

  # With --profile s3, a store for connections to try: its endpoint is http://s3:8333.
  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [s3]
    init: true
    restart: unless-stopped
    # With no secret it would let anyone in. Compose's own check would ask for one without the profile too.
    entrypoint: [sh, -c, ': "$${AWS_SECRET_ACCESS_KEY:?Put S3_SECRET in .env}"; exec "$$@"', s3]
    # Its other ports ask for no keys, and so stay on loopback.
    command: [weed, server, -dir, /data, -ip, 127.0.0.1, -master.peers=none, -master.telemetry=false,
      -volume.max=0, -master.volumeSizeLimitMB=1024, -s3, -s3.ip.bind, 0.0.0.0, -s3.port, "8333", -s3.port.iceberg=0]
    environment:
      AWS_ACCESS_KEY_ID: mrweb
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-}
    ports:
      - ${S3_PORT:-127.0.0.1:8333}:8333
    volumes:
      - s3:/data

volumes:
  data:
  postgres:
  s3:
