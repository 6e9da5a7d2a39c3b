# The whole service. Copy .env.example to .env and fill it in first; see docs/service.md.
name: ingest

x-broker: &broker
  INGEST_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

x-keys: &keys
  AWS_ACCESS_KEY_ID: ingest
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?set it in .env}

x-lake: &lake
  <<: *keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  INGEST_LAKE: s3://mirror

x-often: &often
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 60s

x-ingest: &ingest
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}

services:
  redis:
    image: redis:8.2.2-alpine
    user: redis
    restart: unless-stopped
    command:
      - redis-server
      - --bind
      - 0.0.0.0
      - --port
      - "6379"
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --dir
      - /data
      - --appendonly
      - "yes"
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  s3:
    image: chrislusf/seaweedfs:4.18
    user: seaweed
    restart: unless-stopped
    stop_grace_period: 1m
    # The image's own entry point would reserve 1 GB of disk for each volume.
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      # Only S3 asks for a key, so the other servers stay inside the container.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.raftHashicorp
      - -master.volumeSizeLimitMB=1024
      - -volume.max=5000
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *often
      test: [CMD, curl, -fsS, "http://127.0.0.1:8333/healthz"]

  # docker compose --profile postgres up -d
  postgres:
    profiles: [postgres]
    image: postgres:17.6-alpine
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: ingest
      # Without one, the image refuses to start.
      POSTGRES_PASSWORD: ${PGPASSWORD:-}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, ingest]

  bucket:
    <<: *ingest
    restart: on-failure
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if "mirror" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="mirror")
    environment: *lake
    depends_on:
      s3: {condition: service_healthy}

  # docker compose up -d --scale worker=3
  worker:
    <<: *ingest
    command: [ingest, worker]
    stop_grace_period: 40s
    environment:
      <<: [*broker, *lake]
      INGEST_SCRATCH_DIR: /scratch
      PGPASSWORD: ${PGPASSWORD:-}
      INGEST_NOTIFY_URLS: ${INGEST_NOTIFY_URLS:-}
      INGEST_WEBHOOK_URL: ${INGEST_WEBHOOK_URL:-}
      INGEST_WEBHOOK_SECRET: ${INGEST_WEBHOOK_SECRET:-}
      INGEST_ALLOWED_HOSTS: ${INGEST_ALLOWED_HOSTS:-}
      INGEST_DATASUS_URL: ${INGEST_DATASUS_URL:-}
      INGEST_DATASUS_FALLBACKS: ${INGEST_DATASUS_FALLBACKS:-}
      INGEST_SIGTAP_URL: ${INGEST_SIGTAP_URL:-}
      INGEST_FTP_PROXY: ${INGEST_FTP_PROXY:-}
      INGEST_SAUDE_URL: ${INGEST_SAUDE_URL:-}
      INGEST_DADOSGOV_URL: ${INGEST_DADOSGOV_URL:-}
      INGEST_DADOSGOV_TOKEN: ${INGEST_DADOSGOV_TOKEN:-}
      INGEST_DEMAS_URL: ${INGEST_DEMAS_URL:-}
      INGEST_CKAN_URL: ${INGEST_CKAN_URL:-}
      INGEST_CKAN_TOKEN: ${INGEST_CKAN_TOKEN:-}
      INGEST_ORIGIN_KEYS: ${INGEST_ORIGIN_KEYS:-}
      INGEST_S3_SOURCE_URL: ${INGEST_S3_SOURCE_URL:-}
      INGEST_USER_AGENT: ${INGEST_USER_AGENT:-}
      INGEST_EXTRA_CA_FILE: ${INGEST_EXTRA_CA_FILE:-}
      INGEST_LEGACY_TLS_HOSTS: ${INGEST_LEGACY_TLS_HOSTS:-}
      INGEST_HOST_CONNECTIONS: ${INGEST_HOST_CONNECTIONS:-}
      INGEST_READ_TIMEOUT: ${INGEST_READ_TIMEOUT:-}
      INGEST_MIN_SPEED: ${INGEST_MIN_SPEED:-}
      INGEST_MAX_UNSIZED_BYTES: ${INGEST_MAX_UNSIZED_BYTES:-}
      INGEST_STILL_SECONDS: ${INGEST_STILL_SECONDS:-}
      INGEST_MAX_RETRIES: ${INGEST_MAX_RETRIES:-}
      INGEST_MAX_RETRY_DELAY: ${INGEST_MAX_RETRY_DELAY:-}
      INGEST_SCRATCH_LIMIT: ${INGEST_SCRATCH_LIMIT:-}
    volumes:
      # With no name, each replica gets a volume of its own.
      - /scratch
      # For .netrc, .ssh/known_hosts, keys, certificates and local sources.
      - ${WORKER_HOME:-./worker-home}:/home/ingest:ro
    healthcheck:
      <<: *often
      test: [CMD, python, -m, ingest.runner.health, worker]

  beat:
    <<: *ingest
    command: [ingest, beat, --config, /etc/ingest.toml]
    environment:
      <<: [*broker, *lake]
    volumes:
      - type: bind
        source: ${INGEST_CONFIG:-./examples/ingest.toml}
        target: /etc/ingest.toml
        read_only: true
    healthcheck:
      <<: *often
      test: [CMD, python, -m, ingest.runner.health, beat]

  api:
    <<: *ingest
    command: [ingest, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: [*broker, *lake]
      INGEST_API_TOKEN: ${INGEST_API_TOKEN:?set it in .env}
      INGEST_READ_TOKEN: ${INGEST_READ_TOKEN:-}
      INGEST_ROOT_PATH: ${INGEST_ROOT_PATH:-}
      INGEST_SHOWN_COLUMNS: ${INGEST_SHOWN_COLUMNS:-}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]

  flower:
    <<: *ingest
    command: [ingest, flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *broker
      INGEST_FLOWER_PASSWORD: ${INGEST_FLOWER_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5555/healthcheck')"]

volumes:
  postgres:
  redis:
  s3:
