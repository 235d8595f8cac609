# docker build -f docker/Dockerfile -t embedscore .
FROM python:3.12-slim AS export
ARG MODEL=roberta-large
ARG METRIC=bertscore
ARG DTYPE=fp32
COPY . /source
RUN pip install --no-cache-dir /source \
    && pip wheel --no-cache-dir --no-deps -w /wheel /source \
    && embedscore export "$MODEL" --metric "$METRIC" --dtype "$DTYPE" -o /model

FROM python:3.12-slim
ARG METRIC=bertscore
COPY requirements-slim.txt requirements-serve.txt /install/
COPY --from=export /wheel /install
RUN pip install --no-cache-dir -r /install/requirements-slim.txt -r /install/requirements-serve.txt \
    && pip install --no-cache-dir --no-deps /install/*.whl \
    && useradd --create-home scorer
COPY --from=export /model /model
ENV METRIC=$METRIC
USER scorer
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["sh", "-c", ": \"${EMBEDSCORE_API_KEY:?is needed, as the server listens on every address}\"; exec embedscore serve --host 0.0.0.0 --model /model --metric $METRIC \"$@\"", "serve"]
