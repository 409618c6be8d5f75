name: orthanc-retina

services:
  retina:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: orthanc-retina:cpu
    pull_policy: build
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    environment:
      RETINA_ADMIN_PASSWORD: ${RETINA_ADMIN_PASSWORD:?choose a password for the user admin}
      TZ: ${TZ:-UTC}
    ports:
      - "4242:4242"
      # Set up TLS before you open this to the network.
      - "${RETINA_HTTP_ADDRESS:-127.0.0.1}:8042:8042"
    volumes:
      - data:/data
      - ./retina.toml:/etc/orthanc-retina/retina.toml:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
