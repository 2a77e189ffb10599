name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binaries:
    strategy:
      matrix:
        include:
          # A static binary runs on every Linux, so its wheel has the tags of both C libraries.
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl, tags: manylinux2014 musllinux_1_1 }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, tags: manylinux2014 musllinux_1_1 }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
      TAGS: ${{ matrix.tags }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "TARGET_CC=musl-gcc" >> "$GITHUB_ENV"
      - name: Build the binary and its wheel
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
          python3 -m venv "$RUNNER_TEMP/python"
          "$RUNNER_TEMP/python/bin/pip" install maturin==1.17.0
          # shellcheck disable=SC2086 # Each tag is an argument.
          "$RUNNER_TEMP/python/bin/maturin" build --profile dist --target "$TARGET" --out dist ${TAGS:+--compatibility $TAGS}
      - name: Try the wheel, and pack its binary
        run: |
          "$RUNNER_TEMP/python/bin/pip" install --no-index dist/*.whl
          bootdata=$RUNNER_TEMP/python/bin/bootdata
          test "$("$bootdata" --version)" = "bootdata ${GITHUB_REF_NAME#v}"
          "$bootdata" render examples/ecs/node.toml --var cluster_name=batch
          scripts/pack-release "$bootdata" "$TARGET" dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*

  release:
    needs: binaries
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      # A repository variable: the host of the container registry that takes this token.
      IMAGE_REGISTRY: ${{ vars.IMAGE_REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
          path: dist
      - name: Build and push the controller's image
        if: env.IMAGE_REGISTRY != ''
        run: |
          image=$IMAGE_REGISTRY/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME
          docker build --file Containerfile --tag "$image" .
          docker login "$IMAGE_REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$image"
          docker run --rm --user "$(id -u)" --volume "$PWD:/out" "$image" capi manifests --image "$image" --out-dir /out
          cp bootstrap-bootdata/*/*.yaml dist
      - name: Draft the release
        working-directory: dist
        run: |
          sha256sum -- * > ../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag ./* ../SHA256SUMS
