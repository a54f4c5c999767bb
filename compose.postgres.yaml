# Adds Postgres to compose.yaml, in place of SQLite. See docs/containers.md.
services:
  ram:
    environment:
      RAM_DATABASE_URL: postgresql://ram:${POSTGRES_PASSWORD:?Set it in .env}@postgres/ram
    depends_on:
      postgres:
        condition: service_healthy
    networks: [default, database]
    mem_limit: 1450m
    memswap_limit: 1450m

  postgres:
    # `ram backup` needs a pg_dump that is at least as new, and Debian 12 has version 15.
    image: ${POSTGRES_IMAGE:-postgres:15}
    restart: unless-stopped
    user: postgres
    environment:
      POSTGRES_USER: ram
      POSTGRES_DB: ram
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ram]
      interval: 10s
      start_period: 2m
    mem_limit: 256m
    logging:
      driver: local
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true

networks:
  database:
    internal: true

volumes:
  postgres:
