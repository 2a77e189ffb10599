# shellcheck shell=sh
# cloud-init starts scripts and package managers by itself, so each is put behind a script that gives it the proxy.
for script in /var/lib/cloud/instance/scripts/*; do
  if [ -f "$script" ] && ! grep -q /etc/bootdata/use-proxy.sh "$script"; then
    install -Dm700 "$script" "${script%/*}.own/${script##*/}"
    printf '#!/bin/sh\n. /etc/bootdata/use-proxy.sh\nexec "%s"\n' "${script%/*}.own/${script##*/}" > "$script"
  fi
done
for name in apt-get dnf yum zypper; do
  if [ -x /usr/bin/$name ] && [ ! -e /usr/local/sbin/$name ]; then
    printf '#!/bin/sh -a\n[ ! -e %s ] || . %s\nexec %s "$@"\n' /etc/bootdata/proxy.env /etc/bootdata/proxy.env /usr/bin/$name |
      install -Dm700 /dev/stdin /usr/local/sbin/$name
  fi
done
