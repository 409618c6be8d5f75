FROM debian:13-slim
ARG DEVICE=cpu
RUN --mount=target=/source sh /source/docker/setup.sh /source "$DEVICE"
ENV XDG_CACHE_HOME=/opt/cache MPLCONFIGDIR=/tmp/matplotlib
USER 10001:10001
VOLUME /data
EXPOSE 4242 8042
HEALTHCHECK --start-period=2m --timeout=30s CMD curl -fsS --noproxy '*' "$(cat /data/health.url)"
ENTRYPOINT ["orthanc-retina"]
CMD ["serve", "--data-dir", "/data", "--config", "/etc/orthanc-retina/retina.toml"]
