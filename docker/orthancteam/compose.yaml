# A worker beside the orthancteam/orthanc image. The steps are in docs/existing-orthanc.md.
name: orthanc-retina-attached

x-retina: &retina
  build:
    context: ../..
    dockerfile: docker/Dockerfile
  image: orthanc-retina:cpu
  pull_policy: build
  environment:
    ORTHANC_RETINA_PASSWORD: &password ${ORTHANC_RETINA_PASSWORD:?choose a password for the account of the worker}
    TZ: ${TZ:-UTC}
  depends_on:
    orthanc:
      condition: service_healthy

services:
  orthanc:
    image: orthancteam/orthanc:26.8.1
    restart: unless-stopped
    environment:
      PYTHON_PLUGIN_ENABLED: "true"
      DICOM_WEB_PLUGIN_ENABLED: "true"
      ORTHANC_ADMIN_PASSWORD: ${ORTHANC_ADMIN_PASSWORD:?choose a password for the user admin}
      ORTHANC_RETINA_PASSWORD: *password
      ORTHANC_INDEX_PASSWORD: &index-password ${ORTHANC_INDEX_PASSWORD:?choose a password for PostgreSQL}
    ports:
      - "4242:4242"
      # Set up TLS before you open this to the network.
      - "${RETINA_HTTP_ADDRESS:-127.0.0.1}:8042:8042"
    volumes:
      - ./orthanc:/etc/orthanc:ro
      - script:/usr/local/share/orthanc-retina:ro
      - images:/var/lib/orthanc/db
    healthcheck:
      test: [CMD, python3, /probes/test-aliveness.py]
      interval: 10s
      start_period: 2m
    depends_on:
      index:
        condition: service_healthy

  index:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: *index-password
    volumes:
      - index:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s

  # Its pages' port is not published: only Orthanc's script calls it.
  retina:
    <<: *retina
    command: [worker, --data-dir, /data, --config, /etc/orthanc-retina/retina.toml]
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    volumes:
      - data:/data
      - ./retina.toml:/etc/orthanc-retina/retina.toml:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  # It sees Orthanc's configuration and scripts at the paths at which Orthanc does. 999 is the image's user orthanc.
  install:
    <<: *retina
    profiles: [install]
    user: root
    entrypoint: [orthanc-retina, install, --config, /etc/orthanc-retina/retina.toml, --orthanc-user, "999"]
    volumes:
      - ./orthanc:/etc/orthanc
      - script:/usr/local/share/orthanc-retina
      - ./retina.toml:/etc/orthanc-retina/retina.toml:ro

volumes:
  data:
  images:
  index:
  script:
