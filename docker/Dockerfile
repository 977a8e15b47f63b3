# One image for both roles. Build it from the repository's root.
ARG BASE=python:3.11-slim-bookworm
FROM $BASE

# The official image ships no bytecode, and 100 agents would each compile the standard library.
RUN apt-get update \
    && apt-get install -y --no-install-recommends iproute2 nftables tini \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -x '/(test|tests|site-packages)/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && python -m venv /opt/hushnet

ENV PATH=/opt/hushnet/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PYTHONUNBUFFERED=1 \
    OPENBLAS_NUM_THREADS=1 \
    HOME=/tmp

# Dependencies have their own layer, so that editing the source rebuilds in seconds.
COPY pyproject.toml constraints.txt /src/
RUN python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
        < /src/pyproject.toml > /src/requirements.txt \
    && pip install --constraint /src/constraints.txt --requirement /src/requirements.txt \
    && find /opt/hushnet -type d -name tests -prune -exec rm -r {} +

COPY . /src/
RUN pip install --no-deps /src \
    && install -m 755 /src/docker/entrypoint /src/docker/pin-neighbours /usr/local/bin/

WORKDIR /files
ENTRYPOINT ["entrypoint"]
CMD ["--help"]
