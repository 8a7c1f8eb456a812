# Several nodes on PostgreSQL, behind nginx. docs/deployment.md explains it.
name: antler

services:
  antler:
    extends: {file: compose.yaml, service: antler}
    environment:
      DATABASE_URI: postgres://antler@postgres/antler
      # The password is kept out of the URI, where some characters would have to be escaped.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env, as .env.example shows}
    deploy:
      replicas: ${ANTLER_NODES:-2}
    depends_on:
      postgres: {condition: service_healthy}

  nginx:
    extends: {file: compose.yaml, service: nginx}

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: antler
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env, as .env.example shows}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Check over TCP, because the image listens on TCP only after it has initialised the database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=antler]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

volumes:
  data:
  database:
