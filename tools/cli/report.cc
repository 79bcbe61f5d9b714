#include "tools/cli/report.h"

#include "compiler/emit/report.h"

namespace tallow::cli {

Json Report(Bytes model, bool check) { return Json::parse(compiler::Report(model, check)); }

}  // namespace tallow::cli
