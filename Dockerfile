FROM python:3.12-slim

RUN --mount=target=/source,readwrite pip install --no-cache-dir "/source[cluster]" \
    && useradd --uid 10001 --create-home planish \
    && install -d -o planish -g planish -m 700 /var/lib/planish
USER 10001

ENV PLANISH_STATE__DIR=/var/lib/planish NUMBA_CACHE_DIR=/var/lib/planish/compiled
# Nothing outside can reach the container's loopback, where the page and the embedded broker would listen.
ENV PLANISH_HTTP__LISTEN=0.0.0.0:9883 PLANISH_BROKER__EMBEDDED=false

# Compile the default filters now. A new volume starts with a copy, and keeps whatever is compiled later.
RUN python -c "from planish.engine import Engine, EngineSettings; from planish.notices import Notices; \
from planish.runtime.process import warm_up; warm_up(Engine(EngineSettings(), Notices(), ''))"

VOLUME /var/lib/planish
EXPOSE 9883
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9883/readyz', timeout=5)"]

ENTRYPOINT ["planish"]
CMD ["run"]
