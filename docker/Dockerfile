# From the repository's root: docker build -f docker/Dockerfile -t antler .
ARG RUST_IMAGE=docker.io/library/rust:1.95-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM $RUST_IMAGE AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --release --locked --bin antler && cp target/release/antler /antler

FROM $BASE_IMAGE
# bubblewrap confines the shell, and the rest is what the agent expects to find in it. Many MCP servers start with
# `npx` or `uvx`.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl fonts-wqy-microhei git jq \
        nodejs npm python-is-python3 python3-venv unzip \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /tmp/venv && /tmp/venv/bin/pip install --no-cache-dir uv \
    && mv /tmp/venv/bin/uv /tmp/venv/bin/uvx /usr/local/bin/ && rm -rf /tmp/venv \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /data antler \
    && install -d -o antler -g antler -m 700 /data
COPY --from=build /antler /usr/local/bin/antler
# The toolbox lies outside /data, where the volume would hide it.
ENV ANTLER_TOOLBOX_PATH=/opt/antler/toolbox
RUN PIP_NO_CACHE_DIR=1 antler sandbox install

# Antler writes only under its working folder: .deer-flow/, skills/ and extensions_config.json.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 2024
HEALTHCHECK --interval=10s --timeout=5s CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:2024/ok?check_db=1"]
ENTRYPOINT ["antler"]
CMD ["serve", "--host", "0.0.0.0", "--port", "2024", "--log-format", "json"]
