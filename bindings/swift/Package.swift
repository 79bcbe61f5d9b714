// swift-tools-version:5.9
import PackageDescription

#if os(Linux)
  // From the SDK, through pkg-config.
  let runtime = Target.systemLibrary(name: "CTallow", pkgConfig: "tallow")
  let tasks = Target.systemLibrary(name: "CTallowTasks", pkgConfig: "tallow_tasks")
#else
  // build_xcframework makes them.
  let runtime = Target.binaryTarget(name: "CTallow", path: "CTallow.xcframework")
  let tasks = Target.binaryTarget(name: "CTallowTasks", path: "CTallowTasks.xcframework")
#endif

let package = Package(
  name: "Tallow",
  platforms: [.iOS(.v14), .macOS(.v11)],
  products: [
    .library(name: "Tallow", targets: ["Tallow"]),
    .library(name: "TallowTasks", targets: ["TallowTasks"]),
  ],
  targets: [
    runtime,
    tasks,
    .target(
      name: "Tallow", dependencies: ["CTallow"], resources: [.copy("PrivacyInfo.xcprivacy")],
      linkerSettings: [.linkedLibrary("c++", .when(platforms: [.iOS, .macOS]))]),
    .target(name: "TallowTasks", dependencies: ["Tallow", "CTallowTasks"]),
    .testTarget(name: "TallowTests", dependencies: ["Tallow", "TallowTasks"]),
  ]
)
