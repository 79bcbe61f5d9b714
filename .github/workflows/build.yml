# Builds and tests on each real system, and makes the packages. It has been linted, and never run.
name: build

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # All other jobs start from the source package, and from models with PyTorch's answers.
  source:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install --yes ca-certificates flite g++ git python3-venv
      - uses: actions/checkout@v4
      - run: tools/package source out/tallow
      - run: TALLOW_FIXTURES=$PWD/out/fixtures tools/test --platforms test/packaging/test_wheels.py -k fixtures
      - run: cp -r examples out && tar -C out -czf source.tar.gz tallow && tar -C out -czf tests.tar.gz fixtures examples
      - uses: actions/upload-artifact@v4
        with:
          name: package-source
          path: source.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: tests
          path: tests.tar.gz

  linux:
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      options: --init --shm-size 2g
    steps:
      - run: apt-get update && apt-get install --yes ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD" && .ci/run
      - run: tools/test --platforms test/web
      - run: tools/package web out/web && tar -C out --transform 's/^web/package/' -czf tallow-web.tgz web
      - uses: actions/upload-artifact@v4
        with:
          name: package-web
          path: tallow-web.tgz

  wheel:
    runs-on: ubuntu-24.04
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        platform: [linux-x86_64, linux-aarch64, windows-x86_64, macos-arm64, macos-x86_64]
    steps:
      - run: apt-get update && apt-get install --yes ca-certificates g++ git python3-venv
      - uses: actions/checkout@v4
      - run: tools/package wheel dist ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: package-${{ matrix.platform }}
          path: dist/*.whl

  wheel-test:
    needs: [source, wheel]
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x86_64, runner: ubuntu-22.04 }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm }
          - { platform: windows-x86_64, runner: windows-2025 }
          - { platform: macos-arm64, runner: macos-15 }
          - { platform: macos-x86_64, runner: macos-15-intel }
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          pattern: "{tests,package-${{ matrix.platform }}}"
          merge-multiple: true
      - run: tar -xzf tests.tar.gz && pip install ./*.whl
      - run: python fixtures/check_installed.py && tallow bench fixtures/default.tlw --profile

  # With each system's own compiler.
  native:
    needs: source
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04-arm, shell: bash }
          - { runner: macos-15, shell: bash }
          - { runner: windows-2025, shell: "msys2 {0}" }
    defaults:
      run:
        shell: ${{ matrix.shell }}
    steps:
      - if: runner.os == 'Windows'
        uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          pacboy: gcc:p cmake:p ninja:p
      - uses: actions/download-artifact@v4
        with:
          name: package-source
      - run: tar -xzf source.tar.gz
      - run: cmake -S tallow -B build -G Ninja -DTALLOW_TESTS=ON && cmake --build build
      - run: ctest --test-dir build --output-on-failure

  android:
    needs: source
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - uses: gradle/actions/setup-gradle@v4
        with:
          gradle-version: "8.9"
      - uses: actions/download-artifact@v4
        with:
          pattern: "{tests,package-source}"
          merge-multiple: true
      - run: tar -xzf tests.tar.gz && tar -xzf source.tar.gz && cp -r tallow examples/camera/android
      - run: gradle -p examples/camera/android -Ptallow.tasks=true :tallow:assembleRelease :app:assembleRelease
      - uses: actions/upload-artifact@v4
        with:
          name: package-android
          path: examples/camera/android/tallow/bindings/java/android/build/outputs/aar/*.aar
          if-no-files-found: error
      - run: |
          cmake -S tallow -B build -G Ninja --toolchain "$ANDROID_NDK/build/cmake/android.toolchain.cmake" \
            -DANDROID_ABI=x86_64 -DANDROID_PLATFORM=24 -DTALLOW_TESTS=ON
          cmake --build build
          sudo chmod a+rw /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: 34
          arch: x86_64
          script: |
            adb push build/*_test tallow/test /data/local/tmp
            adb shell 'cd /data/local/tmp && for each in *_test; do chmod +x $each && ./$each || exit 1; done'

  apple:
    needs: source
    runs-on: macos-15
    env:
      TALLOW_TEST_MODELS: ${{ github.workspace }}/fixtures/bindings
      TEST_RUNNER_TALLOW_TEST_MODELS: ${{ github.workspace }}/fixtures/bindings
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: "{tests,package-source}"
          merge-multiple: true
      - run: tar -xzf tests.tar.gz && tar -xzf source.tar.gz && tallow/bindings/swift/build_xcframework
      - run: tar -C tallow/bindings -czf tallow-swift.tar.gz swift
      - uses: actions/upload-artifact@v4
        with:
          name: package-swift
          path: tallow-swift.tar.gz
      - run: swift test
        working-directory: tallow/bindings/swift
      - run: xcodebuild test -scheme Tallow-Package -destination 'platform=iOS Simulator,name=iPhone 16'
        working-directory: tallow/bindings/swift
