FROM python:3.15-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/rejudge
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --no-install-project
COPY . .
RUN uv sync --locked --no-dev --no-editable

FROM python:3.15-slim
RUN useradd --system rejudge && install -d -o rejudge -m 700 /data
COPY --from=build /opt/rejudge /opt/rejudge
ENV PATH=/opt/rejudge/bin:$PATH REJUDGE_DATA_DIR=/data REJUDGE_LOG_FORMAT=json
USER rejudge
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["rejudge"]
CMD ["serve", "--host", "0.0.0.0"]
