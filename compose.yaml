# midwatch with PostgreSQL. docs/deployment.md says what .env needs.
services:
  midwatch:
    build: .
    restart: unless-stopped
    env_file: .env
    environment:
      MIDWATCH_STORE_URL: postgresql://midwatch:${POSTGRES_PASSWORD:?set it in .env}@postgres/midwatch
      MIDWATCH_SECRET_KEY: ${MIDWATCH_SECRET_KEY:?set it in .env}
    ports:
      - 127.0.0.1:8420:8420
    volumes:
      - ./deploy/config.yaml:/config/config.yaml:ro
      - data:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 90s
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: midwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server that sets up a new volume does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=midwatch]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
