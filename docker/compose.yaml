# One node on SQLite, behind nginx. docs/deployment.md explains it.
name: antler

services:
  antler:
    build: {context: .., dockerfile: docker/Dockerfile}
    env_file: .env
    environment:
      ANTLER_API_KEY: ${ANTLER_API_KEY:?set it in docker/.env, as .env.example shows}
      DEER_FLOW_CONFIG_PATH: /etc/antler/config.yaml
    volumes:
      - data:/data
      - ./config.yaml:/etc/antler/config.yaml:ro
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # bubblewrap needs these three options to create namespaces, to mount folders, and to mount its own /proc.
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    init: true
    # A shutdown waits up to 25 s for running tool calls.
    stop_grace_period: 30s
    restart: unless-stopped

  nginx:
    image: nginx:stable-alpine
    ports: ["${ANTLER_LISTEN:-127.0.0.1:2026}:2026"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    depends_on:
      antler: {condition: service_started}
    restart: unless-stopped

volumes:
  data:
