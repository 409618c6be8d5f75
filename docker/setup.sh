#!/bin/sh
# Turns a minimal Debian 13 into the image: setup.sh SOURCE cpu|gpu
set -eu
source=$1
case $2 in
  cpu) extras= ;;
  gpu) extras='[gpu]' ;;
  *) echo "Expected cpu or gpu, not $2." >&2; exit 2 ;;
esac
export DEBIAN_FRONTEND=noninteractive

# Debian's package would start an Orthanc of its own.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get update
apt-get install -y --no-install-recommends \
  ca-certificates curl npm orthanc orthanc-dicomweb orthanc-python python3 python3-venv

python3 -m venv /opt/orthanc-retina
/opt/orthanc-retina/bin/pip install --no-cache-dir "$source$extras"
ln -s /opt/orthanc-retina/bin/orthanc-retina /usr/local/bin/
install -D -m 644 "$source/docker/retina.toml" /etc/orthanc-retina/retina.toml

# The demo fetches OHIF, and shows that the parts work together.
XDG_CACHE_HOME=/opt/cache MPLCONFIGDIR=/tmp/matplotlib orthanc-retina demo --once
apt-get purge -y --autoremove npm
rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /root/.npm /tmp/*

useradd --uid 10001 --user-group --no-create-home --home-dir /data --shell /usr/sbin/nologin retina
install -d -o retina -g retina -m 700 /data
