name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.version.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - id: version
        name: Check that the tag is the crates' version
        run: |
          version=$(cargo pkgid -p tachylite-cli | sed 's/.*[@#]//')
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "::error::The crates have version $version"; exit 1; }
          echo "version=$version" >>"$GITHUB_OUTPUT"
      - run: scripts/package release x86_64-linux aarch64-linux x86_64-windows
      - run: cd target/dist && sha256sum tachylite* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/dist

  try:
    needs: package
    strategy:
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, windows-2022]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: dist
      - id: folder
        run: python -c 'import pathlib; print("url=" + pathlib.Path("dist").resolve().as_uri())' >>"$GITHUB_OUTPUT"
      - uses: ./
        with:
          version: ${{ needs.package.outputs.version }}
          url: ${{ steps.folder.outputs.url }}
      - run: tachylite demo -o demo.png

  draft:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
