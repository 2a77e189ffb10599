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
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 build --locked --release --all-features
      - name: Try it and pack it
        env:
          NAME: bootdata-${{ github.ref_name }}-${{ matrix.target }}
        run: |
          mkdir "$NAME"
          cp target/release/bootdata README.md LICENSE-* "$NAME"
          test "$("$NAME/bootdata" --version)" = "bootdata ${GITHUB_REF_NAME#v}"
          "$NAME/bootdata" render examples/ecs/node.toml --var cluster_name=batch
          "$NAME/bootdata" man > "$NAME/bootdata.1"
          for shell in bash zsh fish; do "$NAME/bootdata" completions "$shell" > "$NAME/bootdata.$shell"; done
          tar czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: bootdata-*.tar.gz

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
      - name: Build and push the controller's image
        run: |
          image=${IMAGE_REGISTRY:?}/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME
          docker build --file Containerfile --tag "$image" .
          docker login "$IMAGE_REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$image"
          docker run --rm --user "$(id -u)" --volume "$PWD:/out" "$image" capi manifests --image "$image" --out-dir /out
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        run: |
          sha256sum bootdata-*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag bootdata-*.tar.gz SHA256SUMS bootstrap-bootdata/*/*.yaml
