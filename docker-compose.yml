# For trying Glycue on one machine. For a hospital, see docs/going-live.md.
name: glycue

services:
  glycue:
    build: .
    environment:
      GLYCUE_DATABASE_URL: postgresql://glycue@database:5432/glycue
      PGPASSWORD: ${POSTGRES_PASSWORD:-development}
      # Callers are not checked, so the port is published on loopback alone. Remove this once issuers are listed.
      GLYCUE_DEVELOPMENT_WITHOUT_AUTHENTICATION: "true"
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      # For assessments that wait while the database is down.
      - home:/home/glycue
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 20s
    cap_drop: [ALL]

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: glycue
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-development}
      POSTGRES_DB: glycue
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that runs while the image sets itself up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, glycue]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  home:
  store:
