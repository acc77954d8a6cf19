# Any Debian 12 image whose `python` and `pip` are Python 3.11's will do.
ARG BASE=python:3.11-slim-bookworm
FROM $BASE

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 libpcap0.8 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home flowgauge \
    && install -d -o flowgauge /kernels /state /secrets /scraping

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY flowgauge /source/flowgauge
COPY feature_extractor /source/feature_extractor
COPY eval /source/eval
COPY service /source/service
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source

USER 10001
WORKDIR /home/flowgauge
ENV NUMBA_CACHE_DIR=/kernels FLOWGAUGE_STATE=/state
# Compiled for the building machine's processor. On another, the first start compiles again.
RUN flowgauge demo --json > /dev/null \
    && python -c "from flowgauge.service.files.models import load_model; \
        from flowgauge.service.sensor.warm_up import warm_up; warm_up(load_model(None))"

EXPOSE 8470
ENTRYPOINT ["flowgauge"]
CMD ["serve", "--listen", "0.0.0.0:8470"]
