# The server with the shipped translators. See docs/serving.md.
FROM python:3.11-slim

WORKDIR /source
COPY pyproject.toml setup.cfg setup.py README.md ./
COPY saved_models saved_models
COPY tf_transformer tf_transformer
RUN pip install --no-cache-dir . && useradd --create-home server

USER server
WORKDIR /home/server
EXPOSE 8500 8501
HEALTHCHECK --start-period=120s CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8501/health/ready')"]
ENTRYPOINT ["tf-transformer", "serve", "--host", "0.0.0.0", "--grpc-port", "8500"]
CMD ["zh-en", "en-zh", "en-fr"]
