# docker build -f docker/Dockerfile -t orthanc-retina .
# docker run --network host -v retina:/data orthanc-retina
FROM debian:13-slim
COPY . /opt/orthanc-retina
ENV XDG_CACHE_HOME=/opt/cache
# The demo installs every part, fetches OHIF, and proves that they work together.
RUN /opt/orthanc-retina/run demo --once \
    && useradd --system retina \
    && install -d -o retina -m 700 /data \
    && rm -rf /var/lib/apt/lists/* /opt/cache/pip /root/.npm
USER retina
VOLUME /data
ENTRYPOINT ["/opt/orthanc-retina/.venv/bin/orthanc-retina"]
CMD ["serve", "--data-dir", "/data"]
