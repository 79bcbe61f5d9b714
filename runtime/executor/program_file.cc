#include "runtime/executor/program_file.h"

#include <algorithm>
#include <cstring>

#include "runtime/executor/flatbuffer.h"
#include "runtime/executor/verifier.h"

namespace tallow {

Status ProgramFile::Open(Bytes file, Allocator& allocator, Diagnostic& diagnostic) {
  TALLOW_TRY(OpenContainer(file, diagnostic, &container_));
  TALLOW_TRY(Align(allocator, diagnostic));
  return Verify(diagnostic);
}

Status ProgramFile::Align(Allocator& allocator, Diagnostic& diagnostic) {
  Bytes& program = container_.sections[schema::kProgramSection];
  Bytes& wide = container_.sections[schema::kWideConstantSection];
  const uintptr_t misalignment = reinterpret_cast<uintptr_t>(program.data()) % 8;
  if (misalignment == 0) return {};
  if (misalignment != 4) {
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "the model's address is not a multiple of 4"  //
                       TALLOW_CAUSE("weights are used where they lie")
                           TALLOW_FIX("align the buffer, or load the model from its path"));
  }
  const size_t bytes = wide.end() - program.begin() + kTensorPadding;
  TALLOW_TRY(aligned_copy_.Reset(allocator, bytes, diagnostic));
  std::memcpy(aligned_copy_.data(), program.data(), bytes);
  wide = {aligned_copy_.data() + (wide.begin() - program.begin()), wide.size()};
  program = {aligned_copy_.data(), program.size()};
  return {};
}

Status ProgramFile::Verify(Diagnostic& diagnostic) {
  root_ = VerifiedRoot<schema::Program>(container_.sections[schema::kProgramSection]);
  if (root_ == nullptr) {
    return TALLOW_FAIL(diagnostic, kDamagedFile, "the model's program is malformed");
  }
  TALLOW_TRY(VerifyProgram(*root_, container_.sections[schema::kProgramSection].size(),
                           container_.sections[schema::kWeightSection].size(), diagnostic));
#ifndef TALLOW_NO_MESSAGES
  if (const Bytes section = container_.sections[schema::kDebugSection]; !section.empty()) {
    debug_ = VerifiedRoot<schema::Debug>(section);
    if (debug_ == nullptr) {
      return TALLOW_FAIL(diagnostic, kDamagedFile, "the model's debug information is malformed");
    }
    TALLOW_TRY(VerifyDebug(*debug_, section.size(), *root_, diagnostic));
  }
#endif
  return {};
}

Status ProgramFile::FindMethod(const char* name, Diagnostic& diagnostic, uint32_t* index) const {
  const auto& methods = *root_->methods();
  for (*index = 0; *index < methods.size(); ++*index) {
    if (std::strcmp(methods[*index]->name()->c_str(), name) == 0) return {};
  }
  const Status status = TALLOW_FAIL(diagnostic, kBadCall,
                                    "the model has no method '{}'"  //
                                    TALLOW_CAUSE("methods are named when a model is compiled")
                                        TALLOW_FIX("call one of:"),
                                    name);
#ifndef TALLOW_NO_MESSAGES
  for (const schema::Method* method : methods) diagnostic.Append(" {}", method->name()->c_str());
#endif
  return status;
}

Body ProgramFile::body(uint32_t id) const {
  const uint32_t methods = root_->methods()->size();
  if (kIsFirmware || id < methods) return {id, kBaseBody, 0, root_->methods()->Get(id)};
  const schema::Body& extra = *root_->bodies()->Get(id - methods);
  return {id, extra.name()->c_str(), extra.cpu_features(), extra.code()};
}

const schema::MethodDebug* ProgramFile::debug_of(uint32_t body) const {
  if (debug_ == nullptr) return nullptr;
  const uint32_t methods = root_->methods()->size();
  return kIsFirmware || body < methods ? debug_->methods()->Get(body)
                                       : debug_->bodies()->Get(body - methods);
}

bool ProgramFile::OfferBodies(uint32_t method, FunctionRef<bool(const Body&)> take) const {
  if (extra_body_count() > 0) {
    const auto& extras = *root_->bodies();
    auto at = std::partition_point(extras.begin(), extras.end(), [&](const schema::Body* extra) {
      return extra->method() < method;
    });
    for (; at != extras.end() && at->method() == method; ++at) {
      if (take(body(root_->methods()->size() + static_cast<uint32_t>(at - extras.begin()))))
        return true;
    }
  }
  return take(body(method));
}

bool ProgramFile::OfferBodies(uint32_t method, CpuFeatures cpu, const char* name,
                              FunctionRef<bool(const Body&)> take) const {
  if (name != nullptr)
    return OfferBodies(
        method, [&](const Body& own) { return std::strcmp(own.name, name) == 0 && take(own); });
  return OfferBodies(method,
                     [&](const Body& own) { return HasAll(cpu, own.cpu_features) && take(own); }) ||
         OfferBodies(method,
                     [&](const Body& own) { return !HasAll(cpu, own.cpu_features) && take(own); });
}

void ProgramFile::AppendOrigin([[maybe_unused]] uint32_t body,
                               [[maybe_unused]] uint32_t instruction, [[maybe_unused]] int64_t node,
                               [[maybe_unused]] Diagnostic& diagnostic) const {
#ifndef TALLOW_NO_MESSAGES
  if (debug_ == nullptr) return;
  const auto& handles = *debug_of(body)->instructions()->Get(instruction)->handles();
  if (handles.size() == 0) return;
  const bool is_known = node >= 0 && node < handles.size();
  const schema::Origin& origin =
      *debug_->origins()->Get(handles[is_known ? static_cast<uint32_t>(node) : 0]);
  diagnostic.Append(is_known || handles.size() == 1 ? "\n  at:    {} {}" : "\n  after: {} {}",
                    origin.operator_name()->c_str(), origin.source()->c_str());
  if (origin.module_path()->size() > 0) diagnostic.Append(" in {}", origin.module_path()->c_str());
#endif
}

}  // namespace tallow
