FROM python:3.12-slim

WORKDIR /src
COPY pyproject.toml README.md ./
COPY jh_graph ./jh_graph
RUN pip install --no-cache-dir --disable-pip-version-check ".[server]" \
    && useradd --create-home --uid 10001 jh

USER 10001
WORKDIR /home/jh
EXPOSE 8000
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]

# On this address the server refuses to start without JH_API_KEY and JH_MODEL.
ENTRYPOINT ["jh-graph", "serve", "--host", "0.0.0.0", "--port", "8000"]
