# Start it with compose.yaml, which gives the sandbox what it needs. See docs/containers.md.
ARG BASE_IMAGE=debian:12-slim
FROM ${BASE_IMAGE}
SHELL ["/bin/bash", "-euo", "pipefail", "-c"]

# These are the installer's own steps. The slow ones come first, so that an upgrade reuses their layers.
COPY scripts/setup.sh /opt/ram/setup.sh
RUN source /opt/ram/setup.sh \
 && ensure_packages "${RUNTIME_PACKAGES[@]}" \
      ca-certificates:update-ca-certificates openssh-client:ssh postgresql-client:pg_dump tini:tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/ram --shell /usr/sbin/nologin ram \
 && install -d -m 700 -o ram -g ram /var/lib/ram

# Mirrors, if the usual registries are slow or out of reach.
ARG PIP_INDEX_URL
ARG npm_config_registry

COPY requirements/runtime.txt /opt/ram/requirements.txt
RUN python3 -m venv /opt/ram/venv \
 && /opt/ram/venv/bin/pip install --quiet --no-cache-dir --require-hashes --no-deps -r /opt/ram/requirements.txt

# A coding CLI from npm, such as @openai/codex. Without one, Ram reads code but does not change it.
ARG CODING_CLI=
RUN [[ -z $CODING_CLI ]] || { npm install --global $CODING_CLI && rm -rf ~/.npm; }

COPY . /opt/ram/source
RUN /opt/ram/venv/bin/pip install --quiet --no-cache-dir --no-deps --no-build-isolation /opt/ram/source \
 && ln -s /opt/ram/venv/bin/ram /usr/local/bin/ram \
 && install -m 755 /opt/ram/source/scripts/container-entrypoint.sh /opt/ram/entrypoint \
 && rm -rf ~/.npm

# A published port cannot reach the container's loopback. compose.yaml publishes on the host's loopback.
ENV RAM_HOME=/var/lib/ram RAM_HOST=0.0.0.0 RAM_MANAGEMENT_HOST=0.0.0.0 LANG=C.UTF-8
USER 10001:10001
WORKDIR /var/lib/ram
VOLUME /var/lib/ram
EXPOSE 8000 8001
# A sandbox that is ended leaves orphans, which tini collects.
ENTRYPOINT ["tini", "--", "/opt/ram/entrypoint"]
CMD ["serve"]
