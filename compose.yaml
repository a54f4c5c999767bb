# docs/containers.md explains each setting.
name: ram

services:
  ram:
    build:
      context: .
      args: [BASE_IMAGE, CODING_CLI, PIP_INDEX_URL, npm_config_registry]
    restart: unless-stopped
    stop_grace_period: 30s
    env_file:
      - path: .env
        required: false
    volumes:
      - data:/var/lib/ram
    ports:
      - 127.0.0.1:8001:8001 # the dashboard
      # - 127.0.0.1:8000:8000 # for Nginx, if events or webhooks come over HTTP
    healthcheck:
      # This asks Ram itself. `ram health` would keep the dashboard's process in memory.
      test:
        - CMD
        - python3
        - -c
        - |
          import http.client
          ram = http.client.HTTPConnection("127.0.0.1", 8000)
          ram.request("GET", "/api/health")
          response = ram.getresponse()
          assert response.status == 200, response.read()
      interval: 30s
      start_period: 2m

    mem_limit: 1700m
    memswap_limit: 1700m
    pids_limit: 4096
    ulimits:
      nofile: 16384
    logging:
      driver: local # Docker's default never rotates its log

    read_only: true
    tmpfs:
      - /tmp
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # The sandbox needs these three to make its namespaces and mounts.
      - seccomp=config/seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined

volumes:
  data:
