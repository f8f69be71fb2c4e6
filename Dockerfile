FROM python:3.12-slim

RUN --mount=target=/source,readwrite pip install --no-cache-dir "/source[cluster]" \
    && useradd --uid 10001 --create-home planish \
    && install -d -o planish -g planish -m 700 /var/lib/planish
USER 10001

# Compile the default filters now, so that a container is ready at once.
RUN python -c "from planish.engine import Engine, EngineSettings; from planish.notices import Notices; \
Engine(EngineSettings(), Notices(), '').warm_up()"

ENV PLANISH_STATE__DIR=/var/lib/planish
VOLUME /var/lib/planish
EXPOSE 9883
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9883/readyz', timeout=5)"]

ENTRYPOINT ["planish"]
CMD ["run"]
