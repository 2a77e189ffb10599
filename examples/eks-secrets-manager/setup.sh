#!/bin/sh
set -eu
mkdir -p /.bottlerocket/rootfs/mnt/scratch
