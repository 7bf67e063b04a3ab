FROM python:3.15-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore

COPY pyproject.toml constraints.txt README.md LICENSE NOTICE /source/
COPY glycue /source/glycue
RUN pip install --constraint /source/constraints.txt '/source[postgres]' \
    && rm -r /source \
    && useradd --create-home --uid 10001 glycue

USER 10001
WORKDIR /home/glycue
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()"]
CMD ["glycue", "serve", "--host", "0.0.0.0", "--port", "8000", "--workers", "2"]
