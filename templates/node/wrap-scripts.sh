# shellcheck shell=sh
# A script in a MIME part is a process of its own, so it is moved behind one that gives it the proxy.
for script in /var/lib/cloud/instance/scripts/*; do
  if [ -f "$script" ] && ! grep -q /etc/bootdata/use-proxy.sh "$script"; then
    install -Dm700 "$script" "${script%/*}.own/${script##*/}"
    printf '#!/bin/sh\n. /etc/bootdata/use-proxy.sh\nexec "%s"\n' "${script%/*}.own/${script##*/}" > "$script"
  fi
done
