FROM python:3.14.8-slim-bookworm AS base

FROM base AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
WORKDIR /source
COPY . .
RUN python -m venv /opt/ingest \
    && /opt/ingest/bin/pip install --no-cache-dir -c requirements.lock '.[all]'

FROM base
COPY --from=build /opt/ingest /opt/ingest
RUN useradd --uid 10001 --create-home ingest && install -d -o ingest /scratch
ENV PATH=/opt/ingest/bin:$PATH INGEST_SCRATCH_DIR=/scratch
USER 10001
WORKDIR /home/ingest
CMD ["ingest", "worker"]
