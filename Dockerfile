FROM python:3.12-slim AS build
RUN python -m venv /opt/loopscope
COPY . /source
RUN /opt/loopscope/bin/pip install --no-cache-dir /source

FROM python:3.12-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp loopscope \
 && install -d -o loopscope -g loopscope /data
COPY --from=build /opt/loopscope /opt/loopscope
ENV PATH=/opt/loopscope/bin:$PATH LOOPSCOPE_DATA_DIR=/data PYTHONUNBUFFERED=1
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
VOLUME /data
EXPOSE 8000
CMD ["loopscope", "serve", "--host", "0.0.0.0"]
