# The same kubectl that the tests run.
FROM mambaorg/micromamba:2 AS kubectl
RUN micromamba create --yes --prefix /tmp/kubectl --override-channels --channel conda-forge kubernetes-client=1.34.3

FROM python:3.13-slim AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/midwatch && /opt/midwatch/bin/pip install --no-cache-dir --no-deps -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN /opt/midwatch/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl jq procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data midwatch \
    && install --directory --owner midwatch --group midwatch --mode 700 /data
COPY --from=kubectl /tmp/kubectl/bin/kubectl /usr/local/bin/kubectl
COPY --from=build /opt/midwatch /opt/midwatch
COPY deploy/config.yaml /config/config.yaml

ENV PATH=/opt/midwatch/bin:$PATH HOME=/data
USER 10001:10001
# Every command finds config.yaml here.
WORKDIR /config
VOLUME /data
EXPOSE 8420
HEALTHCHECK --start-period=60s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8420/health"]
# tini reaps what the agent's commands leave behind.
ENTRYPOINT ["tini", "--", "midwatch"]
CMD ["run"]
