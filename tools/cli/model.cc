#include "tools/cli/model.h"

#include "bindings/c/handles.h"
#include "compiler/ir/failure.h"
#include "tools/cli/npy.h"

namespace tallow::cli {

using compiler::Failure;
using compiler::Text;

std::vector<std::string> CallArguments::Files() const {
  std::vector<std::string> files = inputs;
  files.push_back(model);
  files.insert(files.end(), plugins.begin(), plugins.end());
  return files;
}

Model::Model(const CallArguments& arguments) : arguments_(arguments) {
  std::vector<const tallow_plugin*> plugins;
  for (const std::string& path : arguments.plugins)
    Check(tallow_plugin_load(path.c_str(), &plugins.emplace_back()));
  const tallow_program_options load = {
      sizeof(load), plugins.data(), plugins.size(),
      arguments.cache_dir.empty() ? nullptr : arguments.cache_dir.c_str(), arguments.cache_size};
  tallow_program* program = nullptr;
  Check(tallow_program_load(arguments.model.c_str(), &load, &program));
  program_.reset(program, tallow_program_free);
  Check(tallow_program_method(program, arguments.method.c_str(), &info_));
  const tallow_executor_options options = Options();
  tallow_executor* executor = nullptr;
  Check(tallow_executor_create(program, &options, &executor));
  executor_.reset(executor);
}

Model::Model(const Model& first, const std::string& body)
    : arguments_(first.arguments_), info_(first.info_), program_(first.program_) {
  compiler::ThrowIfFails([&](Diagnostic& diagnostic) {
    Owned<tallow_executor> created;
    TALLOW_TRY(New<tallow_executor>(Heap(), diagnostic, &created, *program_));
    executor_.reset(created.release());
    executor_->session.InsistOnBody(body.c_str());
    tallow_executor_options options = Options();
    options.device = TALLOW_AUTO;
    return program_->Start(executor_->session, options, &first.executor_->session, diagnostic);
  });
}

tallow_executor_options Model::Options() const {
  return {sizeof(tallow_executor_options),
          arguments_.threads,
          nullptr,
          arguments_.memory_limit,
          arguments_.seed ? &*arguments_.seed : nullptr,
          arguments_.device};
}

const char* Model::body() const {
  uint32_t index = 0;
  compiler::ThrowIfFails([&](Diagnostic& diagnostic) {
    return program_->program->file().FindMethod(arguments_.method.c_str(), diagnostic, &index);
  });
  return executor().body(index).name;
}

tallow_device_info Model::Device() const {
  tallow_device_info info = {};
  Check(tallow_executor_device(executor_.get(), &info));
  return info;
}

Json Model::Describe() const {
  size_t size = 0;
  const auto* bytes = static_cast<const uint8_t*>(tallow_program_bytes(program_.get(), &size));
  const Json methods = report::Describe({bytes, size}, false).at("methods");
  const auto is_called = [&](const Json& method) { return method.at("name") == arguments_.method; };
  Json method =
      *std::find_if(methods.begin(), methods.end(), is_called);  // the constructor has found it
  for (Json& own : method.at("bodies")) {
    if (own.at("name") == body()) method.at("instructions") = std::move(own.at("instructions"));
  }
  return method;
}

Tensors Model::ReadInputs() const {
  Tensors inputs;
  std::map<std::string, std::shared_ptr<compiler::NumpyFile>> named;
  for (const std::string& path : arguments_.inputs) {
    const auto file = std::make_shared<compiler::NumpyFile>(path);
    for (const std::string& name : file->names()) {
      if (name.empty()) inputs.push_back(CopyOf(file->Read(name)));
      if (!name.empty()) named[name] = file;
    }
  }
  if (named.empty()) return inputs;
  const Json wanted = Describe().at("inputs");
  std::vector<std::string> names;
  names.reserve(named.size());
  for (const auto& [name, file] : named) names.push_back(name);
  for (size_t i = inputs.size(), unnamed = 0; i < wanted.size(); ++i) {
    const std::string name = wanted[i].at("name");
    // numpy.savez calls the arrays that have no name arr_0, arr_1, ...
    const auto found = named.find(named.count(name) != 0 ? name : Text("arr_", unnamed++));
    if (found == named.end()) {
      throw Failure(Error::kBadCall, Text("no array has the name of the input '", name, "'"),
                    "the arrays are named " + compiler::Join(names),
                    Text("save it with numpy.savez(file, ", name, "=...)"));
    }
    inputs.push_back(CopyOf(found->second->Read(found->first)));
  }
  return inputs;
}

Tensors Model::Call(const Tensors& inputs) {
  std::vector<tallow_tensor> views;
  for (const OwnedTensor& input : inputs) views.push_back(input.view);
  std::vector<tallow_tensor> results(info_.output_count);
  Check(tallow_executor_run(executor_.get(), arguments_.method.c_str(), views.data(), views.size(),
                            results.data(), results.size()));
  Tensors outputs;
  for (const tallow_tensor& result : results) outputs.push_back(OwnedTensor::Adopt(result));
  return outputs;
}

Executor& Model::executor() const { return executor_->session.executor(); }

}  // namespace tallow::cli
