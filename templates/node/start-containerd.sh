#!/bin/sh
# Runs the unit's own command, on a copy of the node's settings that has ours on top.
# An import would not do: containerd before 2.3 lets it replace whole tables.
set -ef
eval "set -- $(systemctl cat containerd 2> /dev/null | sed -e :a -e '/\\$/{N;s/\\\n/ /;ba' -e '}' |
  sed -n '\|/etc/bootdata/start|d; s/ -c\([ =]\)/ --config\1/; s/^ *ExecStart *= *[-+!]*\(.\)/\1/p' | tail -n 1)"
case " $* " in *[/\ ]containerd\ *) ;; *) echo 'bootdata: the unit does not run containerd itself' >&2; exit 1; esac
case $* in *--config*) ;; *) [ -e /etc/containerd/config.toml ] || set -- "$@" --config /dev/null; esac
run=/run/bootdata
install -dm700 $run
"$@" config dump > $run/own.toml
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
  body[id] = body[id] $0 "\n"
  ours[id, key] = 1
  if (key == "bin_dir") ours[id, "bin_dirs"] = 1
}
pass < 3 { next }
FNR == 1 { printf "%s", body[""]; done[""] = 1 }
table ~ /^cri.registry.(mirrors|configs.*[.]tls$)/ { if (key != "") say("config_path replaces " table); next }
id ~ /[.]auth$/ && id in body || (id, key) in ours || id key == "imports" { next }
/^disabled_plugins/ && gsub(/["\047](io.containerd.grpc.v1.)?cri["\047],? ?/, "") { say("CRI turned on") }
{ print }
/^ *\[/ && id in body { printf "%s", body[id]; done[id] = 1 }
END { for (i = 1; i <= n; i++) if (!(order[i] in done)) printf "\n%s\n%s", head[order[i]], body[order[i]] }
' $run/own.toml /etc/bootdata/containerd.toml $run/own.toml > $run/containerd.toml
exec "$@" --config $run/containerd.toml
