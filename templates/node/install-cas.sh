#!/bin/sh
# Adds trust.pem to the system's trust store, one certificate to a file.
set -eu
umask 022
for anchors in /etc/pki/ca-trust/source/anchors /etc/pki/trust/anchors \
  /etc/ca-certificates/trust-source/anchors /usr/local/share/ca-certificates; do
  [ ! -d "$anchors" ] || break
done
mkdir -p "$anchors"
rm -f "$anchors"/bootdata-*.crt
awk -v to="$anchors/bootdata-" '/BEGIN/ { close(to n ".crt"); n++ } { print > (to n ".crt") }' /etc/bootdata/trust.pem
if command -v update-ca-trust > /dev/null; then update-ca-trust; else update-ca-certificates --fresh; fi
