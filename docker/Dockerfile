# One image for both roles. Build it from the repository's root.
ARG BASE=python:3.15-slim-trixie
FROM $BASE

ENV PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_ROOT_USER_ACTION=ignore \
    PYTHONUNBUFFERED=1 \
    OPENBLAS_NUM_THREADS=1 \
    HOME=/tmp

RUN apt-get update \
    && apt-get install -y --no-install-recommends iproute2 nftables tini \
    && apt-get clean && rm -rf /var/lib/apt/lists/*

# Dependencies have their own layer, so that editing the source rebuilds in seconds.
COPY pyproject.toml constraints.txt docker/install-dependencies /src/
RUN sh /src/install-dependencies

COPY . /src/
RUN pip install --no-deps /src \
    && cd /src/docker \
    && install -m 755 entrypoint pause-on-stop pin-neighbours share-python /usr/local/bin/ \
    && install -m 644 light-agent.py /usr/local/lib/ \
    && python -OO -P -X no_debug_ranges compile-light.py \
    && cat /proc/sys/kernel/random/uuid > /usr/local/build-id

WORKDIR /files
ENTRYPOINT ["entrypoint"]
CMD ["--help"]
