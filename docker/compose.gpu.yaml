# Used after compose.yaml. The host needs NVIDIA's driver and Container Toolkit.
services:
  retina:
    build:
      args:
        DEVICE: gpu
    image: orthanc-retina:gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
