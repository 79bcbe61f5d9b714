// swift-tools-version:5.9
import PackageDescription

#if os(Linux)
  // From the SDK, through pkg-config.
  let runtime = Target.systemLibrary(name: "CTallow", pkgConfig: "tallow")
#else
  // build_xcframework makes it.
  let runtime = Target.binaryTarget(name: "CTallow", path: "CTallow.xcframework")
#endif

let package = Package(
  name: "Tallow",
  platforms: [.iOS(.v14), .macOS(.v11)],
  products: [.library(name: "Tallow", targets: ["Tallow"])],
  targets: [
    runtime,
    .target(
      name: "Tallow", dependencies: ["CTallow"], resources: [.copy("PrivacyInfo.xcprivacy")],
      linkerSettings: [.linkedLibrary("c++", .when(platforms: [.iOS, .macOS]))]),
    .testTarget(name: "TallowTests", dependencies: ["Tallow"]),
  ]
)
