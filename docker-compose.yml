# Raterlens with PostgreSQL, Redis and any number of workers. See docs/operations.md.
name: raterlens

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local # which rotates its files

x-raterlens: &raterlens
  <<: *service
  build: .
  init: true
  user: "10001"
  cap_drop: [ALL]
  env_file: .env # further RATERLENS_ settings go there, such as those of SMTP
  networks: [default, private]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-settings: &settings
  RATERLENS_DATA_DIR: /data
  RATERLENS_DATABASE_URL: postgresql+psycopg://raterlens:${POSTGRES_PASSWORD:?Set it in .env}@postgres:5432/raterlens
  RATERLENS_REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
  RATERLENS_LOG_FORMAT: json
  RATERLENS_LOG_LEVEL: ${RATERLENS_LOG_LEVEL:-info}

x-worker: &worker
  <<: *raterlens
  environment:
    <<: *settings
    RATERLENS_SCRATCH_DIR: /scratch
  volumes:
    - data:/data
    - /scratch # without a name, so that each worker has its own
  stop_grace_period: 30s
  healthcheck:
    # A worker touches this file for as long as it reaches Redis and the database.
    test: [CMD-SHELL, "find /scratch -maxdepth 2 -name alive -mmin -1 | grep -q alive"]
    interval: 30s
    start_period: 15m # it may have to compile the models

services:
  # It also sends the mail, so it must reach RATERLENS_SMTP_HOST.
  api:
    <<: *raterlens
    command: [raterlens, serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    environment:
      <<: *settings
      # A proxy on this machine arrives from one of Docker's own networks.
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-172.16.0.0/12}
    ports: ["127.0.0.1:${PUBLIC_PORT:-8000}:8000"]
    volumes: [data:/data]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8000/api/v1/health")
      interval: 15s
      start_period: 1m

  worker:
    <<: *worker
    command: [raterlens, worker, --concurrency, "${JOBS_PER_WORKER:-2}"]

  # Keeps checks, reports and evaluations from waiting behind another analysis's chains.
  short-worker:
    <<: *worker
    command: [raterlens, worker, --concurrency, "1", --queue, short, --queue, evaluation]

  # Keeps imports from waiting behind analyses.
  import-worker:
    <<: *worker
    command: [raterlens, worker, --concurrency, "1", --queue, import]

  redis:
    <<: *service
    image: redis:8
    user: redis
    # Nothing on disk: the database holds every job.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in .env}
    networks: [private]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  postgres:
    <<: *service
    image: postgres:15
    user: postgres
    # By default it logs a statement that fails, and the values in it.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: raterlens
      POSTGRES_DB: raterlens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    networks: [private]
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, which the temporary server of the first start does not offer.
      test: [CMD-SHELL, "pg_isready --host 127.0.0.1 --username raterlens"]
      interval: 5s
      start_period: 1m

networks:
  private:
    internal: true

volumes:
  data:
  database:
