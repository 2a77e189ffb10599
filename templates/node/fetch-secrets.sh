# shellcheck shell=sh disable=SC1091,SC2154
# Fetches $files from $store once in each boot, and tries until that works.
# With the argument `refresh`, it fetches them again and restarts containerd.
umask 077
run=/run/bootdata PATH=$PATH:/usr/local/bin:/snap/bin wait=2
say() { { printf 'bootdata: %s\n' "$1" | sed 's|://[^/@ ]*:[^/@ ]*@|://***@|g' | tee /dev/console 2> /dev/null; } >&2; }
fetch() (
  flock 9
  [ "$1" = refresh ] || [ ! -e $run/fetched ] || exit 0
  [ ! -e /etc/bootdata/proxy.env ] || { set -a; . /etc/bootdata/proxy.env; set +a; }
  if [ -e /etc/bootdata/trust.pem ]; then
    export AWS_CA_BUNDLE=$run/ca.pem
    cat /etc/bootdata/trust.pem /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/certs/ca-certificates.crt \
      /etc/ssl/ca-bundle.pem > $run/ca.pem 2> /dev/null
  fi
  document=$(get --output text --cli-connect-timeout 10 --cli-read-timeout 20) || exit
  case $document in '# bootdata files, format 1'*) ;; *) echo 'it is not a document for this OS'; exit 1; esac
  for path in $files; do
    printf '%s\n' "$document" | awk -v path="$path" '$1 == path { print $2 }' | base64 -d > $run/part || exit
    [ -s $run/part ] || cat "$path" > $run/part 2> /dev/null || { echo "it has no $path; publish the spec of this node"; exit 1; }
    install -Dm600 $run/part "$path.new" || exit
  done
  for path in $files; do mv -f "$path.new" "$path" || exit; done
  rm $run/part && touch $run/fetched
) 9> $run/lock
install -dm700 $run
command -v aws > /dev/null || { say "cannot fetch $store: the AWS CLI is not installed"; exit 1; }
until reason=$(fetch "$1" 2>&1); do
  say "cannot fetch $store: $(printf %s "$reason" | tr -s '\n' ' ')"
  [ "$1" != refresh ] || exit 1
  sleep $wait
  [ $wait -gt 30 ] || wait=$((wait * 2))
done
[ "$1" != refresh ] || systemctl try-restart containerd
