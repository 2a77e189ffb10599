# shellcheck shell=sh disable=SC1091
# Gives the rest of a script the proxy. kubeadm prints the proxy's URL, so a login is masked in all further output.
# The redirection keeps the login out of a trace.
{ set -a; . /etc/bootdata/proxy.env; set +a; } 2> /dev/null
case $HTTPS_PROXY in *@*)
  bootdata_pipe=$(mktemp -u)
  mkfifo -m 600 "$bootdata_pipe"
  (sed -u 's|://[^/@ ]*@|://***@|g' < "$bootdata_pipe" &)
  exec > "$bootdata_pipe" 2>&1
  rm "$bootdata_pipe"
esac
