#!/bin/sh
# Rewrites config.toml as the node's own settings, which stay in config.own, with ours on top.
# An import would not do: containerd before 2.3 lets it replace whole tables.
set -eu
umask 077
PATH=$PATH:/usr/local/bin:/opt/bin
mkdir -p /etc/containerd
cd /etc/containerd
trap 'rm -f config.dump config.new' EXIT
[ -s config.toml ] || echo 'version = 2' > config.toml
if [ "$(cksum < config.toml)" != "$(cat config.sum 2> /dev/null)" ]; then
  # An edit of our result keeps the imports of the file before it, and none of our keys.
  {
    ! grep -q '# bootdata$' config.toml || grep -q '^ *imports' config.toml || grep '^ *imports *=.*]' config.own || true
    sed '/# bootdata$/d' config.toml
  } > config.new
  mv config.new config.own
fi
containerd --config config.own config dump > config.dump
# Pass 1 learns where this containerd keeps each key, pass 2 reads ours, and pass 3 writes.
awk '
function bare(s) { gsub(/[][ "\047]/, "", s); return s }
function say(s) { print "bootdata: " s | "cat >&2" }
FNR == 1 { pass++; header = "" }
{ key = bare(substr($0, 1, index($0, " = "))) }
/^ *\[/ { header = $0; key = "" }
{ table = id = bare(header); sub(/^plugins.io.containerd.(grpc.v1.cri|cri.v1.[a-z]*)/, "cri", table) }
pass == 1 { home[table, key] = header; if (/^version = [3-9]/) v3 = 1 }
pass == 2 && key != "" && id key != "version" {
  if (v3 && key == "sandbox_image") { table = "cri.pinned_images"; key = "sandbox"; sub(/_image/, "") }
  if (v3 && table == "cri.containerd" && ("cri", key) in home) table = "cri"
  to = header
  if ((table, key) in home) to = home[table, key]
  else if (v3) sub(/grpc.v1.cri/, table ~ /^cri.registry/ ? "cri.v1.images" : "cri.v1.runtime", to)
  id = bare(to)
  if (!(id in body)) { order[++n] = id; head[id] = to }
  body[id] = body[id] $0 " # bootdata\n"
  ours[id, key] = 1
}
pass < 3 { next }
FNR == 1 { printf "%s", body[""]; done[""] = 1 }
table ~ /^cri.registry.(mirrors|configs.*[.]tls$)/ { if (key != "") say("config_path replaces " table); next }
id ~ /[.]auth$/ && id in body || (id, key) in ours || id key == "imports" { next }
/^disabled_plugins/ && gsub(/["\047](io.containerd.grpc.v1.)?cri["\047],? ?/, "") { say("CRI turned on") }
{ print }
/^ *\[/ && id in body { printf "%s", body[id]; done[id] = 1 }
END { for (i = 1; i <= n; i++) if (!(order[i] in done)) printf "\n%s\n%s", head[order[i]], body[order[i]] }
' config.dump /etc/bootdata/containerd.toml config.dump > config.new
containerd --config config.new config dump > /dev/null
mv config.new config.toml
cksum < config.toml > config.sum
