# Put POSTGRES_PASSWORD (letters and digits), the judges' keys and any settings in .env.
x-rejudge: &rejudge
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: .env
  environment:
    DATABASE_URL: postgres://rejudge:${POSTGRES_PASSWORD:?set it in .env}@database/rejudge
    CELERY_BROKER_URL: redis://broker/0
  volumes:
    - data:/data # the secret key and the signing key, which every process must share
  depends_on:
    database: {condition: service_healthy}
    broker: {condition: service_started}

services:
  web:
    <<: *rejudge
    command: serve --only web --host 0.0.0.0 --web-processes 2
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://localhost:8000/healthz')"]
      start_period: 1m
  worker:
    <<: *rejudge
    command: serve --only worker
  scheduler:
    <<: *rejudge
    command: serve --only scheduler
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rejudge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, localhost, -U, rejudge]
      interval: 5s
  broker:
    image: redis:7
    restart: unless-stopped
    command: redis-server --save "" # messages only wake workers, so none needs keeping

volumes:
  data:
  database:
