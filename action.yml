name: Set up Tachylite
description: Installs Tachylite, a Vulkan driver that runs on the CPU, and makes the job's later steps use it.

inputs:
  version:
    description: The release to install, such as 0.1.0.
    required: true
  sha256:
    description: The checksum of this platform's tarball or zip. If it is given, any other file is refused.
    default: ""
  url:
    description: The folder to download from, in place of this repository's release.
    default: ""

runs:
  using: composite
  steps:
    - name: Install the Vulkan loader
      if: runner.os == 'Linux'
      shell: bash
      run: |
        if ! /sbin/ldconfig -p | grep -F libvulkan.so.1 >/dev/null; then
          as_root() { if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi; }
          as_root apt-get update -qq
          as_root apt-get install -qq --no-install-recommends libvulkan1
        fi
    - name: Install Tachylite
      shell: bash
      env:
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        URL: ${{ inputs.url }}
        REPOSITORY: ${{ github.action_repository }}
      run: |
        case $RUNNER_OS-$RUNNER_ARCH in
          Linux-X64) name=tachylite-$VERSION-x86_64-linux extension=tar.gz ;;
          Linux-ARM64) name=tachylite-$VERSION-aarch64-linux extension=tar.gz ;;
          Windows-X64) name=tachylite-$VERSION-x86_64-windows extension=zip ;;
          *) echo "::error::Tachylite has no build for $RUNNER_OS on $RUNNER_ARCH" && exit 1 ;;
        esac
        cd "$RUNNER_TEMP"
        curl --fail --silent --show-error --location --retry 3 --remote-name \
          "${URL:-$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v$VERSION}/$name.$extension"
        [ -z "$SHA256" ] || echo "$SHA256  $name.$extension" | sha256sum --check --quiet
        if [ "$RUNNER_OS" = Windows ]; then
          unzip -q -o "$name.zip"
          folder=$RUNNER_TEMP/$name
          # Jobs are elevated, so the loader ignores its variables.
          "$folder/tachylite.exe" install
        else
          tar -xf "$name.tar.gz"
          folder=$RUNNER_TEMP/$name/bin
        fi
        echo "$folder" >>"$GITHUB_PATH"
        "$folder/tachylite" env --plain >>"$GITHUB_ENV"
